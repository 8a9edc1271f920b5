//! Types that are a field of observations, or a member of one.

use std::hint::{black_box, select_unpredictable};
use throng_policies::Description;

/// A value with a fixed number of named floats. Derive it, declare it with
/// [`Behavior::observation`](crate::Behavior::observation), and write it with
/// [`Observations::fill`](crate::Observations::fill).
///
/// | A member of this type | Is written as |
/// | --- | --- |
/// | `f32`, `f64` | the number |
/// | `bool` | 0 or 1 |
/// | Bevy's vectors, directions, `Rot2` and `Quat` | their components |
/// | An enum that derives `Observation` | a one-hot of its variant |
/// | A struct that derives it, or an array | its members or elements in order |
/// | `Option<T>` | a 1 and the value, or all zeros |
///
/// `#[throng(range = LOW..=HIGH)]` scales a member's numbers from that range to -1 to 1. A value
/// outside the range is not clamped. An integer must have a range.
///
/// ```
/// use throng::Observation;
///
/// #[derive(Observation)]
/// enum Stance { Standing, Crouching }
///
/// #[derive(Observation)]
/// struct Body {
///     #[throng(range = 0..=30)]
///     arrows: u32,
///     stance: Stance,
///     threat: Option<f32>,
/// }
///
/// let mut floats = [0.0; Body::WIDTH];
/// Body { arrows: 30, stance: Stance::Crouching, threat: None }.write_floats(&mut floats);
/// assert_eq!(floats, [1.0, 0.0, 1.0, 0.0, 0.0]);
/// assert_eq!(Body::describe().column_name(2).unwrap(), "stance.Crouching");
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be observed",
    label = "this needs `#[derive(Observation)]`, or another type",
    note = "an integer needs a range, as in `#[throng(range = 0..=10)]`, and a list must be an array"
)]
pub trait Observation: Sized {
    /// The number of floats.
    const WIDTH: usize;

    /// The name of each float, and the ranges that they are scaled from.
    fn describe() -> Description;

    /// Writes the value into a slice of [`Self::WIDTH`] floats.
    fn write_floats(&self, floats: &mut [f32]);

    /// The value that was written as these floats, to within rounding. Zeros must give some value.
    fn from_floats(floats: &[f32]) -> Self;
}

/// Sets the float at `index` to 1, and the others to 0.
#[inline]
pub fn write_one_hot(index: usize, floats: &mut [f32]) {
    floats.fill(0.0);
    floats[index] = 1.0;
}

/// The position of the 1, or 0 if there is none.
#[inline]
pub fn read_one_hot(floats: &[f32]) -> usize {
    floats.iter().position(|&value| value > 0.5).unwrap_or(0)
}

/// Implements [`Observation`] for types that convert to and from an array of floats.
macro_rules! observed_as_array {
    ($($type:ty, [$($name:literal),+], $to_array:expr, $from_array:expr;)*) => {$(
        impl Observation for $type {
            const WIDTH: usize = [$($name),+].len();

            fn describe() -> Description {
                Description::default()$(.column($name))+
            }

            #[inline]
            fn write_floats(&self, floats: &mut [f32]) {
                let to_array: fn(&Self) -> [f32; Self::WIDTH] = $to_array;
                floats.copy_from_slice(&to_array(self));
            }

            #[inline]
            fn from_floats(floats: &[f32]) -> Self {
                let from_array: fn([f32; Self::WIDTH]) -> Self = $from_array;
                from_array(std::array::from_fn(|index| floats[index]))
            }
        }
    )*};
}

observed_as_array! {
    f32, [""], |&number| [number], |[number]| number;
    f64, [""], |&number| [number as f32], |[number]| number.into();
    bool, [""], |&truth| [truth.into()], |[number]| number > 0.5;
}

#[cfg(feature = "math")]
mod math {
    use super::{Description, Observation};
    use bevy_math::{Dir2, Dir3, Quat, Rot2, Vec2, Vec3, Vec3A, Vec4};

    observed_as_array! {
        Vec2, ["x", "y"], Vec2::to_array, Vec2::from_array;
        Vec3, ["x", "y", "z"], Vec3::to_array, Vec3::from_array;
        Vec3A, ["x", "y", "z"], Vec3A::to_array, Vec3A::from_array;
        Vec4, ["x", "y", "z", "w"], Vec4::to_array, Vec4::from_array;
        Quat, ["x", "y", "z", "w"], |rotation| rotation.to_array(), Quat::from_array;
        Rot2, ["cos", "sin"], |turn| [turn.cos, turn.sin], |[cos, sin]| Rot2 { cos, sin };
        Dir2, ["x", "y"], |way| way.to_array(), |way| Dir2::new(way.into()).unwrap_or(Dir2::X);
        Dir3, ["x", "y", "z"], |way| way.to_array(), |way| Dir3::new(way.into()).unwrap_or(Dir3::X);
    }
}

impl<T: Observation, const N: usize> Observation for [T; N] {
    const WIDTH: usize = N * T::WIDTH;

    fn describe() -> Description {
        T::describe().repeated(N)
    }

    #[inline]
    fn write_floats(&self, floats: &mut [f32]) {
        for (index, element) in self.iter().enumerate() {
            element.write_floats(&mut floats[index * T::WIDTH..][..T::WIDTH]);
        }
    }

    #[inline]
    fn from_floats(floats: &[f32]) -> Self {
        std::array::from_fn(|index| T::from_floats(&floats[index * T::WIDTH..][..T::WIDTH]))
    }
}

impl<T: Observation> Observation for Option<T> {
    const WIDTH: usize = 1 + T::WIDTH;

    fn describe() -> Description {
        Description::default().column("is_some").member("", T::describe())
    }

    #[inline]
    fn write_floats(&self, floats: &mut [f32]) {
        /// A value of up to this many floats stays in registers.
        const SMALL: usize = 8;
        floats[0] = self.is_some().into();
        let out = &mut floats[1..];
        if T::WIDTH <= SMALL {
            // Whether there is a value cannot be predicted. So some value is always written, and a
            // mask turns the stand-in to zeros. Without `black_box`, the compiler brings the branch back.
            let mut small = [0.0; SMALL];
            let stand_in = T::from_floats(&small[..T::WIDTH]);
            black_box(self.as_ref().unwrap_or(&stand_in)).write_floats(&mut small[..T::WIDTH]);
            let mask = select_unpredictable(self.is_some(), u32::MAX, 0);
            for (slot, value) in out.iter_mut().zip(small) {
                *slot = f32::from_bits(value.to_bits() & mask);
            }
        } else if let Some(value) = self {
            value.write_floats(out);
        } else {
            out.fill(0.0);
        }
    }

    #[inline]
    fn from_floats(floats: &[f32]) -> Self {
        (floats[0] > 0.5).then(|| T::from_floats(&floats[1..]))
    }
}
