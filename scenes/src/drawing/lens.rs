//! Which part of a drawing is in the window.

use bevy_math::{Rect, Vec2};

/// Maps a drawing's units to pixels from the window's centre. In both, Y is up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lens {
    /// The point that is in the middle of the window.
    pub(crate) center: Vec2,
    pub(crate) pixels_per_unit: f32,
    /// In pixels.
    pub(crate) window: Vec2,
}

impl Lens {
    /// One unit to a pixel, with the origin at the window's lower left corner.
    pub(crate) fn of_pixels(window: Vec2) -> Self {
        Self { center: 0.5 * window, pixels_per_unit: 1.0, window }
    }

    #[inline]
    pub(crate) fn to_pixels(self, point: Vec2) -> Vec2 {
        (point - self.center) * self.pixels_per_unit
    }

    pub(crate) fn to_units(self, pixel: Vec2) -> Vec2 {
        self.center + pixel / self.pixels_per_unit
    }

    /// It is false for an area that is not a number.
    #[inline]
    pub(crate) fn sees(self, area: Rect) -> bool {
        let reach = 0.5 * self.window + 1.0;
        self.to_pixels(area.min).cmple(reach).all() && self.to_pixels(area.max).cmpge(-reach).all()
    }

    /// Moves the drawing so that a point of it is at a pixel.
    pub(crate) fn pin(&mut self, point: Vec2, pixel: Vec2) {
        self.center = point - pixel / self.pixels_per_unit;
    }

    /// Shows all of a drawing's `extent` in a `stage` of pixels, with a margin.
    pub(crate) fn fit(&mut self, extent: Rect, stage: Rect) {
        let scale = (0.94 * stage.size() / extent.size()).min_element();
        if scale.is_finite() && scale > 0.0 {
            self.pixels_per_unit = scale;
            self.pin(extent.center(), stage.center());
        }
    }

    /// Magnifies the drawing, and leaves what is under a pixel there.
    pub(crate) fn zoom(&mut self, factor: f32, pixel: Vec2) {
        let point = self.to_units(pixel);
        self.pixels_per_unit = (self.pixels_per_unit * factor).clamp(1e-4, 1e5);
        self.pin(point, pixel);
    }
}
