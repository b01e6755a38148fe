//! Many numbers with as many digits as needed, each with a radius that holds its true value.
//!
//! A number is a sum of floats, one for each level. The digit at level k is a multiple of 2^(24k),
//! and at most 2²³ of it in size. All the numbers of a vector share their levels. So products and
//! sums of digits are exact, every loop vectorises, and only dropping a digit widens a radius.

use std::ops::{Add, Mul, Range, Sub};

use crate::kernel::{fold_over, vectorised};
use crate::rounding::{Interval, gamma, greatest, nearest_multiple};
use crate::wide::Wide;

pub(super) const BITS: i32 = 24;

/// The most digits. A sum of that many products of two digits still fits a float.
pub(super) const MAX_DIGITS: usize = 32;

/// Between these levels no product of a digit overflows or underflows.
const LOWEST: i32 = -30;
const HIGHEST: i32 = 20;

/// Pays for all the roundings in the computation of a radius: fewer than 2³⁰, of terms that are not
/// negative.
const SLACK: f64 = 1.0 + 1e-6;

/// The smallest digit of a level.
fn unit(level: i32) -> f64 {
    f64::from_bits(((1023 + BITS * level) as u64) << 52)
}

/// The lowest level whose digit has room for twice this size.
fn level_for(size: f64) -> i32 {
    (LOWEST..HIGHEST).find(|&level| size <= 0.25 * unit(level + 1)).unwrap_or(HIGHEST)
}

/// The largest absolute value, or NaN.
fn largest(values: &[f64]) -> f64 {
    fold_over([values], |[value]| value.abs(), greatest)
}

/// Calls `visit` on the entries of two slices, in a loop that vectorises.
#[inline(always)]
fn pairs<T>(a: &mut [f64], b: impl IntoIterator<Item = T>, mut visit: impl FnMut(&mut f64, T)) {
    vectorised(
        #[inline(always)]
        || a.iter_mut().zip(b).for_each(|(a, b)| visit(a, b)),
    );
}

/// A vector that is not empty. A radius that is infinite or NaN says nothing, and stays so.
#[derive(Clone, Debug)]
pub(super) struct Digits {
    /// The level of the first plane. Each next plane is one level lower.
    top: i32,
    /// One plane of digits after the other.
    planes: Vec<f64>,
    pub radii: Vec<f64>,
    /// The most planes that a result of these numbers keeps.
    pub precision: usize,
}

impl Digits {
    /// The sums of these floats, each of which has an entry for every radius.
    pub fn sum_of(terms: &mut [f64], radii: Vec<f64>, precision: usize) -> Self {
        let (len, precision) = (radii.len(), precision.min(MAX_DIGITS));
        let sizes: Vec<_> = terms.chunks(len).map(largest).collect();
        let mut sum = Self::zeros(level_for(sizes.iter().sum()), precision + 1, radii, precision);
        for (term, size) in terms.chunks_mut(len).zip(sizes) {
            sum.absorb(term, size);
        }
        sum.carried()
    }

    pub fn exact(values: impl IntoIterator<Item = f64>, precision: usize) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        let radii = vec![0.0; values.len()];
        Self::sum_of(&mut values, radii, precision)
    }

    /// One number, in each place of this vector.
    pub fn filled_with(&self, number: impl Into<Wide>) -> Self {
        let Wide { head, tail } = number.into();
        Self::sum_of(&mut [head, tail.middle()], vec![tail.radius()], self.precision)
            .gather(&vec![0; self.len()])
    }

    fn zeros(top: i32, count: usize, radii: Vec<f64>, precision: usize) -> Self {
        let count = count.min((top - LOWEST + 1) as usize);
        Self { top, planes: vec![0.0; count * radii.len()], radii, precision }
    }

    pub fn len(&self) -> usize {
        self.radii.len()
    }

    /// The number of planes.
    pub fn count(&self) -> usize {
        self.planes.len() / self.len()
    }

    pub fn entries(&self) -> &[f64] {
        &self.planes
    }

    fn levels(&self) -> impl DoubleEndedIterator<Item = (i32, &[f64])> {
        self.planes.chunks(self.len()).enumerate().map(|(k, plane)| (self.top - k as i32, plane))
    }

    /// Adds multiples of the unit of `level`, which is at most the top. Below the last plane they
    /// widen the radii instead.
    fn add_at(&mut self, level: i32, digits: &[f64]) {
        let len = self.len();
        match self.planes.chunks_mut(len).nth((self.top - level) as usize) {
            Some(plane) => pairs(plane, digits, |sum, digit| *sum += digit),
            None => pairs(&mut self.radii, digits, |radius, digit| *radius += digit.abs()),
        }
    }

    /// Adds any floats that are at most `size`, and uses them up.
    fn absorb(&mut self, values: &mut [f64], mut size: f64) {
        let (top, len) = (self.top, self.len());
        if size.is_nan() || size > unit(top + 1) {
            return self.radii.fill(f64::INFINITY);
        }
        for (plane, level) in self.planes.chunks_mut(len).zip((LOWEST..=top).rev()) {
            let unit = unit(level);
            if size >= 0.5 * unit {
                pairs(plane, &mut *values, |sum, value| {
                    let digit = nearest_multiple(*value, unit);
                    (*sum, *value) = (*sum + digit, *value - digit);
                });
                size = largest(values);
            }
        }
        if size > 0.0 {
            pairs(&mut self.radii, values, |radius, rest| *radius += rest.abs());
        }
    }

    /// Brings every digit back to its size, and drops those beyond the precision.
    fn carried(mut self) -> Self {
        let len = self.len();
        for k in (1..self.count()).rev() {
            let (upper, lower) = self.planes[(k - 1) * len..].split_at_mut(len);
            let unit = unit(self.top - k as i32 + 1);
            pairs(upper, lower, |upper, lower| {
                let carry = nearest_multiple(*lower, unit);
                (*upper, *lower) = (*upper + carry, *lower - carry);
            });
        }
        let fits = largest(&self.planes[..len]) <= 0.5 * unit(self.top + 1);
        if !fits {
            self.planes.fill(0.0);
            self.radii.fill(f64::INFINITY);
        }
        let precision = self.precision;
        let mut result = self.trimmed().with_precision(precision);
        // The last term covers underflow.
        let floor = unit(LOWEST - 1);
        pairs(&mut result.radii, 0..len, |radius, _| *radius = *radius * SLACK + floor);
        result
    }

    /// Without planes of zeros at either end.
    fn trimmed(mut self) -> Self {
        let (len, used) = (self.len(), |plane: &[f64]| plane.iter().any(|&digit| digit != 0.0));
        let end = self.planes.chunks(len).rposition(used).map_or(1, |last| last + 1);
        self.planes.truncate(end * len);
        let first = self.planes.chunks(len).position(used);
        self.planes.drain(..first.unwrap_or(0) * len);
        Self { top: first.map_or(LOWEST, |first| self.top - first as i32), ..self }
    }

    pub fn with_precision(mut self, precision: usize) -> Self {
        let (len, precision) = (self.len(), precision.min(MAX_DIGITS));
        for plane in self.planes.chunks(len).skip(precision) {
            pairs(&mut self.radii, plane, |radius, digit| {
                *radius = (*radius + digit.abs()) * (1.0 + gamma(0));
            });
        }
        self.planes.truncate(precision * len);
        Self { precision, ..self }
    }

    /// Without the digits that are lost in a typical radius anyway.
    pub fn significant(self) -> Self {
        let noise = self.radii.iter().sum::<f64>() / self.len() as f64;
        let count = (LOWEST..self.top).rev().take_while(|&level| unit(level + 1) > noise).count();
        let precision = self.precision.min(count + 1).max(3);
        self.with_precision(precision)
    }

    /// The centres to the nearest floats or so. Their signs are exact, since a digit that is not
    /// zero outweighs all below it.
    pub fn centres(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.len()];
        self.levels().rev().for_each(|(_, plane)| pairs(&mut sums, plane, |sum, a| *sum += a));
        sums
    }

    /// Holds each number.
    pub fn ranges(&self) -> impl Iterator<Item = Interval> {
        self.centres().into_iter().zip(&self.radii).map(|(centre, radius)| {
            let reach = (radius + gamma(MAX_DIGITS) * centre.abs()) * SLACK;
            Interval::new(centre - reach, centre + reach)
        })
    }

    /// At least the absolute value of every number, or NaN.
    pub fn size(&self) -> f64 {
        (largest(&self.centres()) + largest(&self.radii)) * SLACK
    }

    /// The same digits as exact numbers, and the radii that they had.
    pub fn split(mut self) -> (Self, Vec<f64>) {
        let zeros = vec![0.0; self.len()];
        let radii = std::mem::replace(&mut self.radii, zeros);
        (self, radii)
    }

    /// Holds every number within its `error` of these.
    pub fn give_or_take(mut self, errors: impl IntoIterator<Item = f64>) -> Self {
        pairs(&mut self.radii, errors, |radius, error| *radius = (*radius + error) * SLACK);
        self
    }

    /// Each number times its sign, which is −1, 0 or 1.
    pub fn signed(mut self, signs: &[f64]) -> Self {
        for plane in self.planes.chunks_mut(signs.len()) {
            pairs(plane, signs, |digit, sign| *digit *= sign);
        }
        pairs(&mut self.radii, signs, |radius, sign| *radius *= sign.abs());
        self.trimmed()
    }

    pub fn negated(mut self) -> Self {
        self.planes.iter_mut().for_each(|digit| *digit = -*digit);
        self
    }

    /// max(x, 0), which is exactly zero where x cannot be positive.
    pub fn positive_part(mut self) -> Self {
        let centres = self.centres();
        for plane in self.planes.chunks_mut(centres.len()) {
            pairs(plane, &centres, |digit, &x| *digit = if x > 0.0 { *digit } else { 0.0 });
        }
        pairs(&mut self.radii, centres, |r, x| *r = if *r * SLACK < -x { 0.0 } else { *r });
        self.trimmed()
    }

    /// The numbers at these places.
    pub fn gather(&self, places: &[usize]) -> Self {
        self.picked(|plane, picked| picked.extend(places.iter().map(|&place| plane[place])))
    }

    pub fn part(&self, places: Range<usize>) -> Self {
        self.picked(|plane, picked| picked.extend_from_slice(&plane[places.clone()]))
    }

    fn picked(&self, pick: impl Fn(&[f64], &mut Vec<f64>)) -> Self {
        let mut radii = Vec::new();
        pick(&self.radii, &mut radii);
        let mut planes = Vec::with_capacity(self.count() * radii.len());
        self.levels().for_each(|(_, plane)| pick(plane, &mut planes));
        Self { planes, radii, ..*self }.trimmed()
    }

    /// Several vectors end to end.
    pub fn joined(parts: Vec<Self>) -> Self {
        let top = parts.iter().map(|part| part.top).fold(LOWEST, i32::max);
        let precision = parts.iter().map(|part| part.precision).fold(1, usize::max);
        let radii = vec![0.0; parts.iter().map(Self::len).sum()];
        let (mut all, mut start) = (Self::zeros(top, precision, radii, precision), 0);
        for part in parts {
            let (len, skipped) = (all.len(), (top - part.top) as usize);
            let part = part.with_precision(precision.saturating_sub(skipped));
            for (plane, (_, digits)) in all.planes.chunks_mut(len).skip(skipped).zip(part.levels())
            {
                plane[start..][..digits.len()].copy_from_slice(digits);
            }
            all.radii[start..][..part.len()].copy_from_slice(&part.radii);
            start += part.len();
        }
        all.trimmed()
    }
}

impl Add<&Self> for Digits {
    type Output = Self;
    fn add(self, other: &Self) -> Self {
        let (top, precision) = (self.top.max(other.top) + 1, self.precision.max(other.precision));
        let mut radii = self.radii.clone();
        pairs(&mut radii, &other.radii, |radius, more| *radius += more);
        let mut sum = Self::zeros(top.min(HIGHEST), precision + 1, radii, precision);
        self.levels().chain(other.levels()).for_each(|(level, digits)| sum.add_at(level, digits));
        sum.carried()
    }
}

impl Sub<&Self> for Digits {
    type Output = Self;
    fn sub(self, other: &Self) -> Self {
        self.negated().add(other).negated()
    }
}

impl Mul for &Digits {
    type Output = Digits;
    fn mul(self, other: Self) -> Digits {
        let (len, precision) = (self.len(), self.precision.max(other.precision));
        let (mut radii, others) = (self.centres(), other.centres());
        let factors = self.radii.iter().zip(others.iter().zip(&other.radii));
        pairs(&mut radii, factors, |a, (ra, (b, rb))| *a = (a.abs() + ra) * rb + b.abs() * ra);
        let first = self.top + other.top;
        if first >= HIGHEST {
            return Digits::zeros(LOWEST, 1, vec![f64::INFINITY; len], precision);
        }
        let mut product = Digits::zeros((first + 1).max(LOWEST), precision + 2, radii, precision);
        let (top, last) = (product.top, product.top - product.count() as i32 + 1);
        for ((i, a), (j, b)) in self.levels().flat_map(|a| other.levels().map(move |b| (a, b))) {
            if i + j >= last {
                let plane = &mut product.planes[(top - i - j) as usize * len..][..len];
                pairs(plane, a.iter().zip(b), |sum, (a, b)| *sum += a * b);
            }
        }
        // A lower level has at most one product for each digit, of up to 2⁴⁶ units.
        let lowest = first + 2 - (self.count() + other.count()) as i32;
        let dropped = if lowest < last { MAX_DIGITS as f64 * 0.5 * unit(last + 1) } else { 0.0 };
        product.give_or_take(std::iter::repeat_n(dropped, len)).carried()
    }
}

#[cfg(test)]
pub(super) mod tests {
    use num_rational::BigRational;
    use num_traits::Signed;
    use proptest::prelude::*;

    use super::*;

    pub fn real(value: f64) -> BigRational {
        BigRational::from_float(value).unwrap()
    }

    impl Digits {
        /// How far the centre at `place` is from `exact`.
        pub fn error(&self, place: usize, exact: &BigRational) -> BigRational {
            (self.levels().map(|(_, plane)| real(plane[place])).sum::<BigRational>() - exact).abs()
        }
    }

    fn any_size() -> impl Strategy<Value = f64> {
        let exponent = prop_oneof![-3..3, -30..30, -330..150];
        (-1.0..1.0f64, exponent).prop_map(|(digits, exponent)| digits * 2f64.powi(exponent))
    }

    proptest! {
        #![proptest_config(crate::seeded(400))]
        #[test]
        fn arithmetic_holds_the_rational_result(
            numbers in prop::collection::vec([any_size(), any_size(), any_size()], 1..5),
            precision in 1..12usize,
        ) {
            let [a, b, c] = [0, 1, 2].map(|i| Digits::exact(numbers.iter().map(|n| n[i]), precision));
            let found = (&(&a * &b - &c) * &(a.clone() + &c)).positive_part() - &b;
            let parts = (0..numbers.len()).map(|place| found.part(place..place + 1));
            let joined = Digits::joined(parts.collect());
            let size = (a.size() * b.size() + c.size()) * (a.size() + c.size()) + b.size();
            for found in [found, joined] {
                for (place, (number, range)) in numbers.iter().zip(found.ranges()).enumerate() {
                    let [a, b, c] = number.map(real);
                    let exact = ((&a * &b - &c) * (a + c)).max(real(0.0)) - b;
                    prop_assert!(found.error(place, &exact) <= real(found.radii[place]));
                    prop_assert!(real(range.lo) <= exact && exact <= real(range.hi));
                    prop_assert!(found.radii[place] <= 1e3 * size * unit(1 - precision as i32) + 1e-100);
                }
            }
        }
    }

    #[test]
    fn what_is_too_large_or_not_a_number_has_no_finite_radius() {
        for value in [f64::NAN, f64::INFINITY, 1e300, 1e100] {
            let number = Digits::exact([value, 1.0], 4);
            let square = (&number * &number).signed(&[0.0, 1.0]).positive_part() + &number;
            assert!(!square.radii[0].is_finite() && !square.size().is_finite(), "{value}");
        }
    }
}
