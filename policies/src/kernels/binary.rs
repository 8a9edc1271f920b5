//! Functions of two values, applied in place against a broadcast operand.

use super::lanes::{Lanes, map_in_place};
use super::{Job, Kernel};

/// A function of the running value `x` and an operand `y`. Truth is 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Sub,
    /// `y - x`.
    SubFrom,
    Mul,
    Div,
    /// `y / x`.
    DivInto,
    Min,
    Max,
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    /// `x` where `y` is true, and zero elsewhere.
    Keep,
    /// `x` where `y` is false, and zero elsewhere.
    Drop,
    PRelu,
    Pow,
    /// The remainder with the sign of `x`.
    Fmod,
    /// The remainder with the sign of `y`.
    Mod,
}

impl Binary {
    /// The function that gives the same result with its operands exchanged.
    pub(crate) fn swapped(self) -> Option<Self> {
        use Binary::*;
        Some(match self {
            Add | Mul | Min | Max | Equal => self,
            Sub => SubFrom,
            SubFrom => Sub,
            Div => DivInto,
            DivInto => Div,
            Less => Greater,
            Greater => Less,
            LessOrEqual => GreaterOrEqual,
            GreaterOrEqual => LessOrEqual,
            Keep | Drop | PRelu | Pow | Fmod | Mod => return None,
        })
    }

    /// Combines `values[i]` with `operand[i / repeat % operand.len()]`.
    pub(crate) fn apply(self, kernel: Kernel, values: &mut [f32], operand: &[f32], repeat: usize) {
        if !values.is_empty() {
            let repeat = if operand.len() == 1 { usize::MAX } else { repeat };
            kernel.run(Apply { function: self, values, operand, repeat });
        }
    }
}

struct Apply<'a> {
    function: Binary,
    values: &'a mut [f32],
    operand: &'a [f32],
    repeat: usize,
}

impl Apply<'_> {
    #[inline(always)]
    fn with<V: Lanes>(self, function: impl Fn(V, V) -> V) {
        if self.repeat > 1 {
            for (run, &y) in self.values.chunks_mut(self.repeat).zip(self.operand.iter().cycle()) {
                map_in_place(
                    run,
                    #[inline(always)]
                    |x| function(x, V::splat(y)),
                );
            }
            return;
        }
        for run in self.values.chunks_mut(self.operand.len()) {
            let operand = &self.operand[..run.len()];
            let Some(last_start) = run.len().checked_sub(V::WIDTH) else {
                function(V::load_part(run, 0.0), V::load_part(operand, 1.0)).store_part(run);
                continue;
            };
            // The last vector may overlap the one before it, so it is read first.
            let last = V::load(&run[last_start..]);
            let others = run[..last_start.next_multiple_of(V::WIDTH)].chunks_exact_mut(V::WIDTH);
            for (x, y) in others.zip(operand.chunks_exact(V::WIDTH)) {
                function(V::load(x), V::load(y)).store(x);
            }
            function(last, V::load(&operand[last_start..])).store(&mut run[last_start..]);
        }
    }
}

#[inline(always)]
fn each_pair<V: Lanes>(x: V, y: V, function: fn(f32, f32) -> f32) -> V {
    let mut lanes = x.to_padded_array();
    for (lane, y) in lanes[..V::WIDTH].iter_mut().zip(y.to_padded_array()) {
        *lane = function(*lane, y);
    }
    V::load(&lanes)
}

fn floored_remainder(x: f32, y: f32) -> f32 {
    let remainder = libm::fmodf(x, y);
    if remainder != 0.0 && (remainder < 0.0) != (y < 0.0) { remainder + y } else { remainder }
}

impl Job for Apply<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        macro_rules! apply {
            ($x:ident, $y:ident => $result:expr) => {
                self.with(
                    #[inline(always)]
                    |$x: V, $y: V| $result,
                )
            };
        }
        // None of these chooses `x` itself. That would compile to a masked store, which is slow on
        // AMD's CPUs.
        let (zero, one, nan) = (V::splat(0.0), V::splat(1.0), V::splat(f32::NAN));
        match self.function {
            Binary::Add => apply!(x, y => x + y),
            Binary::Sub => apply!(x, y => x - y),
            Binary::SubFrom => apply!(x, y => y - x),
            Binary::Mul => apply!(x, y => x * y),
            Binary::Div => apply!(x, y => x / y),
            Binary::DivInto => apply!(x, y => y / x),
            // A NaN on either side must reach the output, where it counts as a fault.
            Binary::Min => apply!(x, y => x.equal(x).select(x.min(y), nan)),
            Binary::Max => apply!(x, y => x.equal(x).select(x.max(y), nan)),
            Binary::Equal => apply!(x, y => x.equal(y).truth()),
            Binary::Less => apply!(x, y => x.less(y).truth()),
            Binary::LessOrEqual => apply!(x, y => x.less_or_equal(y).truth()),
            Binary::Greater => apply!(x, y => y.less(x).truth()),
            Binary::GreaterOrEqual => apply!(x, y => y.less_or_equal(x).truth()),
            Binary::Keep => apply!(x, y => x.xor(x.and(y.equal(zero)))),
            Binary::Drop => apply!(x, y => x.and(y.equal(zero))),
            Binary::PRelu => apply!(x, y => x * x.less(zero).select(y, one)),
            Binary::Pow => apply!(x, y => each_pair(x, y, libm::powf)),
            Binary::Fmod => apply!(x, y => each_pair(x, y, libm::fmodf)),
            Binary::Mod => apply!(x, y => each_pair(x, y, floored_remainder)),
        }
    }
}
