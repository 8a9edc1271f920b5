//! RGBA bytes as channel-first floats, laid out as ML-Agents' camera sensor.

use crate::SensorError;
use crate::describe;
use crate::error::{fits_in_a_row, within};
use crate::settings::settings;
use crate::source::{Sources, refuse};
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use std::marker::PhantomData;
use throng::{Cursor, Description, FieldRows, Sensor, Shape};

const LONGEST_SIDE: usize = 4096;
/// A pixel takes about a nanosecond, and waking a worker some 25 µs.
const FEWEST_PIXELS_IN_A_CHUNK: usize = 1 << 15;

settings! {
    /// The settings of an [`ImageSensor`]. The defaults are ML-Agents'.
    pub struct ImageSettings {
        /// The pixels in a row, up to 4,096. The default is 84.
        width: usize = 84 => within(1..=LONGEST_SIDE),
        /// The rows, up to 4,096. The default is 84.
        height: usize = 84 => within(1..=LONGEST_SIDE),
        /// Whether there is one channel, the mean of red, green and blue. By default there are three.
        grey: bool = false,
        /// Whether the bytes start with the bottom row. By default they start at the top, as Bevy's do.
        bottom_up: bool = false,
    }
    where check_size
}

impl ImageSettings {
    fn dims(&self) -> [usize; 3] {
        [if self.grey { 1 } else { 3 }, self.height, self.width]
    }

    fn check_size(&self) -> Result<(), SensorError> {
        fits_in_a_row(&self.dims())
    }
}

/// A component that holds a picture, with four bytes for each pixel.
pub trait ImageSource: Component {
    /// The width and the height.
    fn size(&self) -> [usize; 2];

    /// Red, green, blue and alpha for each pixel, row by row.
    fn rgba(&self) -> &[u8];

    /// The bytes from one row to the next. A picture that was read back from a GPU pads its rows.
    fn row_stride(&self) -> usize {
        self.size()[0].saturating_mul(4)
    }
}

/// A picture, for games that have no such component of their own.
#[derive(Component, Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "reflect", derive(bevy_reflect::Reflect), reflect(Component))]
pub struct Pixels {
    size: [usize; 2],
    rgba: Vec<u8>,
}

impl Pixels {
    /// A picture with every byte zero.
    ///
    /// # Errors
    /// If a side is 0 or past 4,096.
    pub fn new(width: usize, height: usize) -> Result<Self, SensorError> {
        within("width", &width, 1..=LONGEST_SIDE)?;
        within("height", &height, 1..=LONGEST_SIDE)?;
        Ok(Self { size: [width, height], rgba: vec![0; 4 * width * height] })
    }

    /// The bytes, to draw into.
    pub fn rgba_mut(&mut self) -> &mut [u8] {
        &mut self.rgba
    }
}

impl ImageSource for Pixels {
    fn size(&self) -> [usize; 2] {
        self.size
    }

    fn rgba(&self) -> &[u8] {
        &self.rgba
    }
}

/// Writes `[channel, row, column]`, from 0 to 1, with row 0 at the top. Alpha is dropped.
///
/// The picture is on the agent, or on what it [`LooksAt`](crate::LooksAt). One of another size is a
/// fault: nothing is scaled or cut.
///
/// ```
/// # use {throng::prelude::*, throng_sensors::*};
/// let eye = ImageSensor::new(ImageSettings::default().width(32).height(24).grey(true))?;
/// assert_eq!(eye.shape().dims(), [1, 24, 32]);
/// # Ok::<(), SensorError>(())
/// ```
#[derive(Debug)]
pub struct ImageSensor<Source = Pixels> {
    settings: ImageSettings,
    source: PhantomData<fn() -> Source>,
}

impl ImageSensor {
    /// # Errors
    /// If a setting is past its limit.
    pub fn new(settings: ImageSettings) -> Result<Self, SensorError> {
        settings.check().map(|()| Self { settings, source: PhantomData })
    }

    /// Reads the game's own component, in place of [`Pixels`].
    pub fn image_from<Source: ImageSource>(self) -> ImageSensor<Source> {
        ImageSensor { settings: self.settings, source: PhantomData }
    }
}

impl<Source: ImageSource> ImageSensor<Source> {
    fn write(&self, image: &Source, cursor: &mut Cursor) {
        let ([channels, height, width], stride) = (self.settings.dims(), image.row_stride());
        let needed = stride.saturating_mul(height - 1).saturating_add(4 * width);
        if image.size() != [width, height] || stride < 4 * width || image.rgba().len() < needed {
            return refuse(cursor, image.rgba().len() / 4 * channels);
        }
        for (index, out) in cursor.rest().chunks_exact_mut(width).enumerate() {
            let (channel, row) = (index / height, index % height);
            let row = if self.settings.bottom_up { height - 1 - row } else { row };
            // Whole pixels and shifts vectorise, where picking every fourth byte does not.
            let pixels = image.rgba()[row * stride..]
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| i32::from_le_bytes(bytes));
            let byte = |pixel: i32, channel: usize| pixel >> (8 * channel) & 0xff;
            if self.settings.grey {
                for (out, pixel) in out.iter_mut().zip(pixels) {
                    *out = (byte(pixel, 0) + byte(pixel, 1) + byte(pixel, 2)) as f32 / 3.0 / 255.0;
                }
            } else {
                out.iter_mut()
                    .zip(pixels)
                    .for_each(|(out, pixel)| *out = byte(pixel, channel) as f32 / 255.0);
            }
        }
    }
}

impl<Source: ImageSource> Sensor for ImageSensor<Source> {
    type Param = Sources<'static, 'static, Source>;

    fn shape(&self) -> Shape {
        self.settings.dims().into()
    }

    fn describe(&self) -> Option<Description> {
        let ImageSettings { width, height, grey, bottom_up } = self.settings;
        let channels: &[&str] = if grey { &["grey"] } else { &["red", "green", "blue"] };
        let description = describe::sensor("image", describe::planes(channels, [height, width]))
            .setting("width", width)
            .setting("height", height)
            .setting("grey", grey)
            // The field is the same if the picture's bytes were turned over too, which is unknown.
            .scale("bottom_up", bottom_up);
        Some(description)
    }

    fn sense(&mut self, images: SystemParamItem<Self::Param>, mut rows: FieldRows) {
        let fewest = FEWEST_PIXELS_IN_A_CHUNK / (self.settings.width * self.settings.height);
        rows.par_for_each_by(fewest, |entity, cursor| {
            images.of(entity).into_iter().for_each(|image| self.write(image, cursor));
        });
        rows.explain_unwritten(|entity, out| images.explain(entity, out));
    }
}
