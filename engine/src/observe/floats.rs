//! Values that can be written into a row.

use crate::typed::Observation;

/// Something made of floats: `f32`, `bool`, vectors, quaternions, a type that derives
/// [`Observation`], and arrays, slices and tuples of them.
///
/// Integers are left out on purpose. Convert or scale them yourself, or write them as a one-hot.
pub trait Floats {
    /// How many floats [`Self::write_to`] gives.
    fn width(&self) -> usize;

    /// Writes the floats. `out` is exactly [`Self::width`] long.
    fn write_to(&self, out: &mut [f32]);

    /// Writes many values end to end. Override it where that can be one copy.
    #[inline]
    fn write_all_to(values: &[Self], mut out: &mut [f32])
    where
        Self: Sized,
    {
        for value in values {
            let (head, rest) = out.split_at_mut(value.width());
            value.write_to(head);
            out = rest;
        }
    }
}

impl Floats for f32 {
    #[inline]
    fn width(&self) -> usize {
        1
    }

    #[inline]
    fn write_to(&self, out: &mut [f32]) {
        out[0] = *self;
    }

    #[inline]
    fn write_all_to(values: &[Self], out: &mut [f32]) {
        out.copy_from_slice(values);
    }
}

/// Implements [`Floats`] for a type by way of another.
macro_rules! floats_through {
    ($([$($generics:tt)*] $type:ty => |$value:ident| $inner:expr;)*) => {$(
        impl<$($generics)*> Floats for $type {
            #[inline]
            fn width(&self) -> usize {
                let $value = self;
                $inner.width()
            }

            #[inline]
            fn write_to(&self, out: &mut [f32]) {
                let $value = self;
                $inner.write_to(out);
            }
        }
    )*};
}

floats_through! {
    [] bool => |truth| f32::from(*truth);
    [T: Floats + ?Sized] &T => |reference| **reference;
    [T: Floats, const N: usize] [T; N] => |array| array[..];
    [T: Floats] Vec<T> => |list| list[..];
}

#[cfg(feature = "math")]
floats_through! {
    [] bevy_math::Vec2 => |vector| vector.to_array();
    [] bevy_math::Vec3 => |vector| vector.to_array();
    [] bevy_math::Vec3A => |vector| vector.to_array();
    [] bevy_math::Vec4 => |vector| vector.to_array();
    [] bevy_math::Quat => |rotation| rotation.to_array();
    [] bevy_math::Dir2 => |direction| direction.to_array();
    [] bevy_math::Dir3 => |direction| direction.to_array();
}

impl<T: Floats> Floats for [T] {
    #[inline]
    fn width(&self) -> usize {
        self.iter().map(Floats::width).sum()
    }

    #[inline]
    fn write_to(&self, out: &mut [f32]) {
        T::write_all_to(self, out);
    }
}

impl<T: Observation> Floats for Option<T> {
    #[inline]
    fn width(&self) -> usize {
        Self::WIDTH
    }

    #[inline]
    fn write_to(&self, out: &mut [f32]) {
        self.write_floats(out);
    }
}

macro_rules! floats_for_tuples {
    ($(($($index:tt $name:ident),+))*) => {$(
        impl<$($name: Floats),+> Floats for ($($name,)+) {
            #[inline]
            fn width(&self) -> usize {
                0 $(+ self.$index.width())+
            }

            #[inline]
            fn write_to(&self, out: &mut [f32]) {
                let mut end = 0;
                $(
                    let width = self.$index.width();
                    end += width;
                    self.$index.write_to(&mut out[end - width..end]);
                )+
            }
        }
    )*};
}

floats_for_tuples! {
    (0 A)
    (0 A, 1 B)
    (0 A, 1 B, 2 C)
    (0 A, 1 B, 2 C, 3 D)
    (0 A, 1 B, 2 C, 3 D, 4 E)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H)
}
