//! Members that have a range, which the policy sees as -1 to 1.

use super::action::ActionLayout;
use super::{Observation, TypedAction};
use throng_policies::Description;

/// The range of a member.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    low: f32,
    high: f32,
    middle: f32,
    radius: f32,
}

impl Interval {
    /// It is made in a constant, so a bad range is a compile error.
    #[track_caller]
    pub const fn new(low: f32, high: f32) -> Self {
        let radius = 0.5 * high - 0.5 * low;
        assert!(
            radius.is_normal() && radius > 0.0,
            "a range must be finite, and go from low to high"
        );
        Self { low, high, middle: 0.5 * low + 0.5 * high, radius }
    }

    #[inline]
    fn normalize(self, value: f32) -> f32 {
        (value - self.middle) * self.radius.recip()
    }

    #[inline]
    fn denormalize(self, unit: f32) -> f32 {
        self.middle + self.radius * unit
    }

    fn record(self, description: Description) -> Description {
        description.scale("range", (self.low, self.high))
    }
}

/// What an observation's member must be to have a range.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot have a range",
    label = "only numbers and vectors can, and arrays and options of those"
)]
pub trait Scalable: Sized {
    /// The same type, but with floats for integers.
    type Floats: Observation;
    /// The number of floats.
    const WIDTH: usize = Self::Floats::WIDTH;

    /// Changes each of its numbers.
    fn map_to_floats(&self, change: impl Fn(f32) -> f32 + Copy) -> Self::Floats;

    /// The other way round.
    fn map_from_floats(floats: Self::Floats, change: impl Fn(f32) -> f32 + Copy) -> Self;

    /// As [`Observation::describe`].
    fn describe_scaled(range: Interval) -> Description {
        range.record(Self::Floats::describe())
    }

    /// As [`Observation::write_floats`].
    #[inline]
    fn write_scaled(&self, range: Interval, floats: &mut [f32]) {
        self.map_to_floats(|value| range.normalize(value)).write_floats(floats);
    }

    /// As [`Observation::from_floats`].
    #[inline]
    fn from_scaled(floats: &[f32], range: Interval) -> Self {
        Self::map_from_floats(Self::Floats::from_floats(floats), |unit| range.denormalize(unit))
    }
}

macro_rules! scalable_numbers {
    ($round:expr => $($type:ty),+) => {$(
        impl Scalable for $type {
            type Floats = f32;

            #[inline]
            fn map_to_floats(&self, change: impl Fn(f32) -> f32) -> f32 {
                change(*self as f32)
            }

            #[inline]
            fn map_from_floats(float: f32, change: impl Fn(f32) -> f32) -> Self {
                $round(change(float)) as Self
            }
        }
    )+};
}

scalable_numbers!(std::convert::identity => f32, f64);
scalable_numbers!(f32::round => u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

#[cfg(feature = "math")]
macro_rules! scalable_vectors {
    ($($type:ty),+) => {$(
        impl Scalable for $type {
            type Floats = Self;

            #[inline]
            fn map_to_floats(&self, change: impl Fn(f32) -> f32) -> Self {
                self.map(change)
            }

            #[inline]
            fn map_from_floats(vector: Self, change: impl Fn(f32) -> f32) -> Self {
                vector.map(change)
            }
        }

        impl Continuous for $type {}
    )+};
}

#[cfg(feature = "math")]
scalable_vectors!(bevy_math::Vec2, bevy_math::Vec3, bevy_math::Vec3A, bevy_math::Vec4);

impl<T: Scalable, const N: usize> Scalable for [T; N] {
    type Floats = [T::Floats; N];

    #[inline]
    fn map_to_floats(&self, change: impl Fn(f32) -> f32 + Copy) -> Self::Floats {
        std::array::from_fn(|index| self[index].map_to_floats(change))
    }

    #[inline]
    fn map_from_floats(floats: Self::Floats, change: impl Fn(f32) -> f32 + Copy) -> Self {
        floats.map(|element| T::map_from_floats(element, change))
    }
}

impl<T: Scalable> Scalable for Option<T> {
    type Floats = Option<T::Floats>;

    #[inline]
    fn map_to_floats(&self, change: impl Fn(f32) -> f32 + Copy) -> Self::Floats {
        self.as_ref().map(|value| value.map_to_floats(change))
    }

    #[inline]
    fn map_from_floats(floats: Self::Floats, change: impl Fn(f32) -> f32 + Copy) -> Self {
        floats.map(|value| T::map_from_floats(value, change))
    }
}

/// What an action's member must be to have a range.
#[diagnostic::on_unimplemented(
    message = "an action of type `{Self}` cannot have a range",
    label = "only `f32` and vectors can, and arrays of those"
)]
pub trait Continuous: Scalable + TypedAction {
    /// The number of continuous values.
    const COUNT: usize = Self::CONTINUOUS;

    /// As [`TypedAction::layout`].
    fn scaled_layout(range: Interval) -> ActionLayout {
        ActionLayout::continuous(Self::describe_scaled(range))
    }

    /// As [`TypedAction::write_parts`].
    #[inline]
    fn write_action(&self, range: Interval, values: &mut [f32]) {
        self.write_scaled(range, values);
    }

    /// As [`TypedAction::from_parts`]. The result is within the range, whatever the policy gave.
    #[inline]
    fn from_action(values: &[f32], range: Interval) -> Self {
        let scale = |unit| range.denormalize(unit).clamp(range.low, range.high);
        Self::map_from_floats(Self::Floats::from_floats(values), scale)
    }
}

impl Continuous for f32 {}
impl<T: Continuous, const N: usize> Continuous for [T; N] {}
