//! The colours that the scenes and the viewer share.

/// Red, green and blue in sRGB, and opacity.
pub(crate) type Rgba = [u8; 4];

pub(crate) const NIGHT: Rgba = [13, 17, 25, 255];
pub(crate) const GROUND: Rgba = [24, 32, 45, 255];
pub(crate) const TILE: Rgba = [32, 42, 58, 255];
pub(crate) const STONE: Rgba = [72, 87, 112, 255];
pub(crate) const MIST: Rgba = [142, 156, 178, 255];
pub(crate) const WHITE: Rgba = [232, 238, 247, 255];
pub(crate) const BLUE: Rgba = [86, 182, 255, 255];
pub(crate) const GREEN: Rgba = [88, 214, 141, 255];
pub(crate) const AMBER: Rgba = [255, 193, 84, 255];
pub(crate) const RED: Rgba = [255, 107, 107, 255];
pub(crate) const VIOLET: Rgba = [181, 134, 255, 255];

/// The colour that is `part` of the way from one to another.
pub(crate) fn mix(from: Rgba, to: Rgba, part: f32) -> Rgba {
    let part = part.clamp(0.0, 1.0);
    std::array::from_fn(|i| (f32::from(from[i]) * (1.0 - part) + f32::from(to[i]) * part) as u8)
}

pub(crate) const fn faded([red, green, blue, _]: Rgba, opacity: u8) -> Rgba {
    [red, green, blue, opacity]
}
