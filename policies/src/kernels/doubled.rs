//! Sixteen [`Lanes`] made of two eights, so that every CPU can test the sixteen-lane loops.

use super::lanes::{EIGHT, EightLanes, Lanes};
use std::ops::{Add, Div, Mul, Sub};

#[derive(Clone, Copy)]
pub(super) struct Doubled<V>([V; 2]);

/// Methods that do to each half what the half's own method does.
macro_rules! by_halves {
    ($($method:ident($($operand:ident),*)),* $(,)?) => {$(
        fn $method(self $(, $operand: Self)*) -> Self {
            Self::from_eights(|half| self.0[half].$method($($operand.0[half]),*))
        }
    )*};
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<V: EightLanes> $name for Doubled<V> {
            type Output = Self;
            by_halves!($method(other));
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<V: EightLanes> Lanes for Doubled<V> {
    type Eight = V;

    const WIDTH: usize = 2 * EIGHT;
    const ACCUMULATORS: usize = 24;

    by_halves! {
        mul_add(factor, addend),
        sqrt(),
        less(other),
        less_or_equal(other),
        equal(other),
        select(if_set, if_clear),
        and(other),
        xor(other),
        low_bits_to_exponent(),
        exponent_field(),
        pair_with(high),
        dot_pairs(other, sums),
        integers_to_floats(),
    }

    fn splat(value: f32) -> Self {
        Self([V::splat(value); 2])
    }

    fn load(values: &[f32]) -> Self {
        Self::from_eights(|half| V::load(&values[half * EIGHT..]))
    }

    fn store(self, out: &mut [f32]) {
        self.0[0].store(out);
        self.0[1].store(&mut out[EIGHT..]);
    }

    #[inline(never)]
    fn from_eights(eight: impl Fn(usize) -> V) -> Self {
        Self([eight(0), eight(1)])
    }

    fn eight(self, index: usize) -> V {
        self.0[index]
    }

    fn add_to_bits(self, amount: i32) -> Self {
        Self::from_eights(|half| self.0[half].add_to_bits(amount))
    }
}
