//! One number for each of several subproblems, with arithmetic that compiles to vector instructions.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable};
use num_traits::Float;

use crate::kernel::{Real, Scratch};

/// The subproblems that are solved together.
pub(super) const LANES: usize = 32;

pub(super) trait Number: Real + Float + Into<f64> {}
impl<T: Real + Float + Into<f64>> Number for T {}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Lanes<T>(pub [T; LANES]);

/// Two quantities, of which the second is multiplied by the weights' absolute values.
pub(super) type Twin<T> = [Lanes<T>; 2];

/// A [`Twin`] for each variable or row, in the layout of the matrix product.
pub(super) fn twins<T: Number>(buffer: &mut Scratch<T>, count: usize) -> &mut [Twin<T>] {
    bytemuck::cast_slice_mut(buffer.take(count * 2 * LANES))
}

impl<T: Number> Lanes<T> {
    #[inline(always)]
    pub fn all(value: f64) -> Self {
        Self([T::nearest(value); LANES])
    }

    #[inline(always)]
    fn zip(mut self, other: impl Into<Self>, combine: impl Fn(T, T) -> T) -> Self {
        let other = other.into();
        for lane in 0..LANES {
            self.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        self
    }

    #[inline(always)]
    pub fn cast<U: Number>(self) -> Lanes<U> {
        let mut cast = Lanes::all(0.0);
        for lane in 0..LANES {
            cast.0[lane] = U::nearest(self.0[lane].into());
        }
        cast
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.zip(self, |a, _| Float::abs(a))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.zip(self, |a, _| a.sqrt())
    }

    /// The smaller, or `other` if either is NaN.
    #[inline(always)]
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.zip(other, |a, b| if a < b { a } else { b })
    }

    /// The larger, or `other` if either is NaN.
    #[inline(always)]
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }

    /// The nearest number between the limits. A NaN becomes `lo`.
    #[inline(always)]
    pub fn clamp(self, lo: impl Into<Self>, hi: impl Into<Self>) -> Self {
        self.max(lo).min(hi)
    }

    /// `positive` in the lanes that are above zero, and `otherwise` in the rest.
    #[inline(always)]
    pub fn pick(mut self, positive: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        let (positive, otherwise) = (positive.into(), otherwise.into());
        for lane in 0..LANES {
            let (yes, no) = (positive.0[lane], otherwise.0[lane]);
            self.0[lane] = if self.0[lane] > T::zero() { yes } else { no };
        }
        self
    }
}

impl<T: Number> From<f64> for Lanes<T> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self::all(value)
    }
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl<T: Number, R: Into<Self>> $name<R> for Lanes<T> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: R) -> Self {
                self.zip(other, T::$method)
            }
        }
    };
}
operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl<T: Number> AddAssign for Lanes<T> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<T: Number> Neg for Lanes<T> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        self.zip(self, |a, _| -a)
    }
}
