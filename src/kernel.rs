//! The matrix product behind attacks and certificates, and run-time choice of vector instructions.
//!
//! Near one example most units of a network are off, and a convolution touches few of the rest. A
//! general matrix product would have to copy the useful rows and columns out first, which costs as
//! much as the product. This one reads them in place, through lists of offsets.

use aligned_vec::{AVec, ConstAlign};
use bytemuck::Pod;
use pulp::{Arch, Simd, WithSimd};

/// The width of the widest vector register, in bytes.
const VECTOR_BYTES: usize = 64;

/// Storage that starts on a vector boundary.
pub(crate) type Aligned<T> = AVec<T, ConstAlign<VECTOR_BYTES>>;

/// A buffer that is reused between calls.
pub(crate) struct Scratch<T>(Aligned<T>);

impl<T> Default for Scratch<T> {
    fn default() -> Self {
        Self(Aligned::new(VECTOR_BYTES))
    }
}

impl<T: Real> Scratch<T> {
    /// `len` entries, holding whatever they held before.
    pub fn take(&mut self, len: usize) -> &mut [T] {
        if self.0.len() < len {
            self.0.resize(len, T::default());
        }
        &mut self.0[..len]
    }

    pub fn zeroed(&mut self, len: usize) -> &mut [T] {
        let entries = self.take(len);
        entries.fill(T::default());
        entries
    }

    pub fn entries(&self) -> &[T] {
        &self.0
    }
}

/// A row-major matrix whose rows are padded with zeros to whole vectors.
#[derive(Clone, Debug)]
pub(crate) struct Padded<T> {
    pub entries: Aligned<T>,
    /// The padded length of a row.
    pub lanes: usize,
    /// The distance between rows.
    pub stride: usize,
}

impl<T: Real> Padded<T> {
    pub fn new(matrix: ndarray::ArrayView2<f64>) -> Self {
        let vector = VECTOR_BYTES / size_of::<T>();
        let lanes = matrix.ncols().next_multiple_of(vector);
        // Rows a power of two apart would compete for the same few cache sets.
        let stride = if lanes.is_multiple_of(8 * vector) { lanes + vector } else { lanes };
        let mut buffer = Scratch::default();
        let rows = buffer.take(matrix.nrows() * stride).chunks_mut(stride);
        for (padded, row) in rows.zip(matrix.rows()) {
            padded.iter_mut().zip(row).for_each(|(entry, &value)| *entry = T::nearest(value));
        }
        Self { entries: buffer.0, lanes, stride }
    }
}

/// Runs `work`, compiled for the best vector instructions of this processor. It only helps code
/// that is inlined into it, so mark the closure `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    Arch::new().dispatch(work)
}

/// `Σ term(i-th entries of the slices)`, in an order that vectorises.
#[inline(always)]
pub(crate) fn sum_over<const N: usize>(slices: [&[f64]; N], term: impl Fn([f64; N]) -> f64) -> f64 {
    fold_over(slices, term, |a, b| a + b)
}

/// Combines 0 and `term(i-th entries of the slices)` for every i, in an order that vectorises.
#[inline(always)]
pub(crate) fn fold_over<const N: usize>(
    slices: [&[f64]; N],
    term: impl Fn([f64; N]) -> f64,
    combine: impl Fn(f64, f64) -> f64,
) -> f64 {
    const WAYS: usize = 16;
    let len = slices[0].len();
    let chunks: [&[[f64; WAYS]]; N] =
        std::array::from_fn(|s| &slices[s].as_chunks().0[..len / WAYS]);
    vectorised(
        #[inline(always)]
        || {
            let mut partial = [0.0; WAYS];
            for chunk in (0..len / WAYS).map(|c| std::array::from_fn::<_, N, _>(|s| &chunks[s][c]))
            {
                for (i, total) in partial.iter_mut().enumerate() {
                    *total = combine(*total, term(std::array::from_fn(|s| chunk[s][i])));
                }
            }
            let rest = (len - len % WAYS..len).map(|i| term(std::array::from_fn(|s| slices[s][i])));
            rest.chain(partial).fold(0.0, &combine)
        },
    )
}

/// `f32` or `f64`, with its vector operations.
pub(crate) trait Real: Pod + Default {
    type Vector<S: Simd>: Pod;
    fn nearest(value: f64) -> Self;
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn abs<S: Simd>(simd: S, a: Self::Vector<S>) -> Self::Vector<S>;
    fn mul_add<S: Simd>(simd: S, terms: [Self::Vector<S>; 3]) -> Self::Vector<S>;
}

macro_rules! real {
    ($scalar:ty, $vector:ident, $splat:ident, $abs:ident, $mul_add:ident) => {
        impl Real for $scalar {
            type Vector<S: Simd> = S::$vector;
            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }
            #[inline(always)]
            fn abs<S: Simd>(simd: S, a: S::$vector) -> S::$vector {
                simd.$abs(a)
            }
            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, [a, b, c]: [S::$vector; 3]) -> S::$vector {
                simd.$mul_add(a, b, c)
            }
        }
    };
}
real!(f32, f32s, splat_f32s, abs_f32s, mul_add_e_f32s);
real!(f64, f64s, splat_f64s, abs_f64s, mul_add_e_f64s);

/// Offsets that select one row of a [`Product`]'s result, or one term of its sums.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pick {
    /// Into the scalars.
    pub scalar: u32,
    /// Into the result for a row, and into the vectors for a term.
    pub vector: u32,
}

impl Pick {
    #[inline(always)]
    pub fn new(scalar: usize, vector: usize) -> Self {
        Self { scalar: scalar as u32, vector: vector as u32 }
    }
}

/// For each row r and lane l: `out[r.vector + l] += Σ_t scalars[r.scalar + t.scalar] ·
/// vectors[t.vector + l]`. The terms are added in order, so the result does not depend on tiling.
pub(crate) struct Product<'a, T> {
    pub rows: &'a [Pick],
    pub terms: &'a [Pick],
    pub scalars: &'a [T],
    pub vectors: &'a [T],
    /// A whole number of vectors.
    pub lanes: usize,
}

impl<T: Real> Product<'_, T> {
    pub fn add_to(&self, out: &mut [T]) {
        Arch::new().dispatch(Job::<T, PLAIN> { product: self, out });
    }

    /// The product in which the second half of the lanes sees the scalars' absolute values. Each
    /// half is a whole number of pairs of the widest vectors.
    pub fn add_twin_to(&self, out: &mut [T]) {
        assert!((self.lanes * size_of::<T>()).is_multiple_of(4 * VECTOR_BYTES));
        Arch::new().dispatch(Job::<T, TWIN> { product: self, out });
    }

    /// The product for exactly three rows, of which the last two see the vectors' absolute values:
    /// a centre, a radius and a magnitude, in one pass over the weights.
    pub fn add_spread_to(&self, out: &mut [T]) {
        assert_eq!(self.rows.len(), 3);
        Arch::new().dispatch(Job::<T, SPREAD> { product: self, out });
    }
}

/// The kinds of [`Job`], one for each method of [`Product`].
const PLAIN: u8 = 0;
const SPREAD: u8 = 1;
const TWIN: u8 = 2;

struct Job<'a, T, const KIND: u8> {
    product: &'a Product<'a, T>,
    out: &'a mut [T],
}

impl<T: Real, const KIND: u8> WithSimd for Job<'_, T, KIND> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let Product { rows, terms, scalars, vectors, lanes } = *self.product;
        if rows.is_empty() || terms.is_empty() {
            return;
        }
        let (row, term) = (farthest(rows), farthest(terms));
        let width = size_of::<T::Vector<S>>() / size_of::<T>();
        // `tile` reads and writes without further checks.
        assert!(lanes.is_multiple_of(width) && row.0 + term.0 < scalars.len());
        assert!(row.1 + lanes <= self.out.len() && term.1 + lanes <= vectors.len());

        let many_registers = S::REGISTER_COUNT >= 32;
        let mut lane = 0;
        while KIND == TWIN && lane < lanes / 2 {
            lane += width
                * if many_registers {
                    self.strip::<S, 6, 4>(simd, lane) / 2
                } else {
                    // The mask for absolute values takes a register, so a sixth row would spill.
                    self.strip::<S, 5, 2>(simd, lane) / 2
                };
        }
        while KIND != TWIN && lane < lanes {
            let taken = match (lanes - lane) / width {
                8.. if rows.len() == 1 => self.strip::<S, 1, 8>(simd, lane),
                8.. if KIND == SPREAD && many_registers => self.strip::<S, 3, 8>(simd, lane),
                4.. if many_registers => self.strip::<S, 6, 4>(simd, lane),
                2.. => self.strip::<S, 6, 2>(simd, lane),
                _ if KIND == PLAIN && rows.len() >= 20 => self.strip::<S, 10, 1>(simd, lane),
                _ => self.strip::<S, 6, 1>(simd, lane),
            };
            lane += taken * width;
        }
    }
}

#[inline(always)]
fn farthest(picks: &[Pick]) -> (usize, usize) {
    let (mut scalar, mut vector) = (0, 0);
    for pick in picks {
        (scalar, vector) = (scalar.max(pick.scalar), vector.max(pick.vector));
    }
    (scalar as usize, vector as usize)
}

impl<T: Real, const KIND: u8> Job<'_, T, KIND> {
    /// Computes `N` vectors of every row, up to `M` rows at a time. Returns `N`.
    #[inline(always)]
    fn strip<S: Simd, const M: usize, const N: usize>(&mut self, simd: S, lane: usize) -> usize {
        let mut rows = self.product.rows;
        while !rows.is_empty() {
            let taken = match rows.len() {
                _ if KIND == SPREAD => self.tile::<S, 3, N>(simd, rows, lane),
                left if left >= M => self.tile::<S, M, N>(simd, rows, lane),
                5 if KIND == PLAIN => self.tile::<S, 5, N>(simd, rows, lane),
                4 if KIND == PLAIN => self.tile::<S, 4, N>(simd, rows, lane),
                3.. if M > 3 => self.tile::<S, 3, N>(simd, rows, lane),
                2 if KIND == PLAIN => self.tile::<S, 2, N>(simd, rows, lane),
                _ => self.tile::<S, 1, N>(simd, rows, lane),
            };
            rows = &rows[taken..];
        }
        N
    }

    /// Computes `N` vectors of the first `M` rows in registers. Returns `M`.
    #[inline(always)]
    #[allow(unsafe_code, clippy::needless_range_loop)]
    fn tile<S: Simd, const M: usize, const N: usize>(
        &mut self,
        simd: S,
        rows: &[Pick],
        lane: usize,
    ) -> usize {
        let Product { terms, scalars, vectors, lanes, .. } = *self.product;
        let (rows, out) = (&rows[..M], self.out.as_mut_ptr());
        // A twin takes half of its vectors from each half of the lanes.
        let width = size_of::<T::Vector<S>>() / size_of::<T>();
        let second = |n: usize| KIND == TWIN && n >= N / 2;
        let place =
            |n: usize| lane + if second(n) { lanes / 2 + (n - N / 2) * width } else { n * width };
        // SAFETY: `with_simd` checked the largest offsets against the three slices, and asks for
        // `N` vectors at `lane` only where each `place` ends within `lanes`. Vectors are plain data, and
        // are moved without any assumption on alignment.
        unsafe {
            let mut sums: [[T::Vector<S>; N]; M] = [[bytemuck::Zeroable::zeroed(); N]; M];
            let mut starts = [scalars.as_ptr(); M];
            for m in 0..M {
                starts[m] = starts[m].add(rows[m].scalar as usize);
                let row = out.add(rows[m].vector as usize);
                for n in 0..N {
                    sums[m][n] = row.add(place(n)).cast::<T::Vector<S>>().read_unaligned();
                }
            }
            for term in terms {
                let vector = vectors.as_ptr().add(term.vector as usize);
                for m in 0..M {
                    let scalar = T::splat(simd, *starts[m].add(term.scalar as usize));
                    for n in 0..N {
                        let entries = vector.add(place(n)).cast::<T::Vector<S>>().read_unaligned();
                        let entries =
                            if KIND == SPREAD && m > 0 { T::abs(simd, entries) } else { entries };
                        let scalar = if second(n) { T::abs(simd, scalar) } else { scalar };
                        sums[m][n] = T::mul_add(simd, [scalar, entries, sums[m][n]]);
                    }
                }
            }
            for m in 0..M {
                let row = out.add(rows[m].vector as usize);
                for n in 0..N {
                    row.add(place(n)).cast::<T::Vector<S>>().write_unaligned(sums[m][n]);
                }
            }
        }
        M
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Small integers, so that every order of summation gives the same result.
    fn integers(len: usize, step: usize) -> Vec<f64> {
        (0..len).map(|i| (i * step % 13) as f64 - 6.0).collect()
    }

    fn check<const KIND: u8>(arch: Arch, row_count: usize, lanes: usize) {
        let rows: Vec<_> = (0..row_count).map(|r| Pick::new(r * 9, r * lanes)).collect();
        let terms: Vec<_> = [0, 2, 3, 8].map(|t| Pick::new(t, t * lanes)).into();
        let (scalars, vectors) = (integers(row_count * 9, 5), integers(9 * lanes, 7));
        let before = integers(row_count * lanes, 3);
        let mut out = before.clone();
        let product =
            Product { rows: &rows, terms: &terms, scalars: &scalars, vectors: &vectors, lanes };
        arch.dispatch(Job::<f64, KIND> { product: &product, out: &mut out });
        for (i, &got) in out.iter().enumerate() {
            let (r, l) = (i / lanes, i % lanes);
            let weight = |t: usize| {
                let w = vectors[t * lanes + l];
                if KIND == SPREAD && r > 0 { w.abs() } else { w }
            };
            let scalar = |t: usize| {
                let s = scalars[r * 9 + t];
                if KIND == TWIN && l >= lanes / 2 { s.abs() } else { s }
            };
            let sum: f64 = [0, 2, 3, 8].map(|t| scalar(t) * weight(t)).iter().sum();
            assert_eq!(got, before[i] + sum);
        }
    }

    #[test]
    fn every_tile_matches_the_definition_on_every_instruction_set() {
        let mut archs = vec![Arch::Scalar, Arch::new()];
        #[cfg(target_arch = "x86_64")]
        archs.extend(pulp::x86::V3::try_new().map(Arch::V3));
        archs.dedup_by_key(|arch| std::mem::discriminant(arch));
        for arch in archs {
            for lanes in (8..=128).step_by(8) {
                check::<SPREAD>(arch, 3, lanes);
                (1..=27).for_each(|rows| check::<PLAIN>(arch, rows, lanes));
            }
            for lanes in [32, 64] {
                (1..=14).for_each(|rows| check::<TWIN>(arch, rows, lanes));
            }
        }
    }
}
