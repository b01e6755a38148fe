//! The one convex problem behind every linear SVM, with bounds on its optimum from both sides.

use ndarray::{Array1, Array2, aview1};
use rayon::prelude::*;

use crate::kernel::sum_over;
use crate::threat::Norm;

/// The affine function `constant + margin · m + slope · t` of an example's margin m and of t.
#[derive(Clone, Copy)]
pub struct Piece {
    pub constant: f64,
    pub margin: f64,
    pub slope: f64,
}

/// ```text
/// minimise   ridge/2·‖w‖₂² + price·t + mean over i of max(0, the pieces at (m_i, t))
/// such that  ‖w‖ ≤ t, and cap·m_i ≤ t,   where m_i = y_i·(w·x_i + b)
/// ```
pub struct Problem<'a> {
    pub x: &'a Array2<f64>,
    /// −1 or +1.
    pub y: &'a Array1<f64>,
    pub pieces: Vec<Piece>,
    pub ridge: f64,
    pub price: f64,
    /// The norm of w that t bounds. Without one, t is zero.
    pub norm: Option<Norm>,
    pub cap: Option<f64>,
    pub intercept: bool,
}

impl Problem<'_> {
    /// The objective at (w, b), with `t` raised as far as the constraints need, and that t.
    pub fn value(&self, w: &Array1<f64>, b: f64, t: f64) -> (f64, f64) {
        let margins = (product(self.x, &w.to_vec()) + b) * self.y;
        let caps = margins.iter().filter_map(|margin| Some(self.cap? * margin));
        let t = self.norm.map_or(0.0, |norm| caps.fold(t.max(norm.of(&w.to_vec())), f64::max));
        let loss = |m: f64| {
            self.pieces.iter().map(|p| p.constant + p.margin * m + p.slope * t).fold(0.0, f64::max)
        };
        // `f64::max` would drop a NaN.
        let losses: f64 =
            margins.iter().map(|&m| if m.is_finite() { loss(m) } else { m.abs() }).sum();
        (self.ridge / 2.0 * w.dot(w) + self.price * t + losses / margins.len() as f64, t)
    }

    /// A lower bound on the optimum from any non-negative multipliers: for each example one for
    /// each piece, and then one for its cap. They are first shrunk until they are feasible.
    pub fn dual_value<'m>(&self, multipliers: impl Iterator<Item = &'m [f64]>) -> f64 {
        let cap = Piece { constant: 0.0, margin: self.cap.unwrap_or(0.0), slope: -1.0 };
        // An example's loss is at least any mixture of its pieces whose shares sum to at most 1.
        let mut terms = Vec::new();
        for (i, shares) in multipliers.enumerate() {
            let total =
                shares[..self.pieces.len()].iter().sum::<f64>().max(1.0) * self.y.len() as f64;
            let pieces = self.pieces.iter().chain([&cap]).zip(shares);
            terms.extend(pieces.map(|(piece, share)| (i, piece, share / total)));
        }

        // The bound must not depend on b, so the terms on the side that pulls harder are shrunk.
        let side = |i: usize, piece: &Piece| usize::from(piece.margin * self.y[i] > 0.0);
        let mut sides = [0.0; 2];
        terms
            .iter()
            .for_each(|&(i, piece, share)| sides[side(i, piece)] += share * piece.margin.abs());
        let weaker = sides[0].min(sides[1]);
        let kept =
            sides.map(|pull| if self.intercept && pull > weaker { weaker / pull } else { 1.0 });
        let (mut constant, mut slope, mut pulls) = (0.0, 0.0, vec![0.0; self.y.len()]);
        for (i, piece, share) in terms {
            let share = share * kept[side(i, piece)];
            constant += share * piece.constant;
            slope += share * piece.slope;
            pulls[i] += share * piece.margin * self.y[i];
        }
        let gradient = transposed_product(self.x, &pulls);

        // What is left is the minimum of ridge/2·‖w‖² + θ·gradient·w + (price + θ·slope)·t over
        // ‖w‖ ≤ t. All multipliers are shrunk by a θ that keeps it finite.
        let dual_norm = self.norm.map_or(Norm::L2, Norm::dual);
        let demand =
            if self.ridge > 0.0 { -slope } else { dual_norm.of(&gradient.to_vec()) - slope };
        let theta = if demand > self.price { self.price / demand } else { 1.0 };
        if self.ridge == 0.0 {
            return theta * constant;
        }
        let mut absorbed = (&gradient * theta).to_vec();
        match self.price + theta * slope {
            radius if radius > 0.0 => dual_norm.project(&mut absorbed, radius),
            _ => absorbed.fill(0.0),
        }
        let excess = gradient * theta - Array1::from(absorbed);
        theta * constant - excess.dot(&excess) / (2.0 * self.ridge)
    }
}

/// The most entries of x that one thread takes at a time. The sums do not depend on the threads.
const SHARE: usize = 1 << 17;

fn entries(x: &Array2<f64>) -> &[f64] {
    x.as_slice().expect("rows are stored in order")
}

/// x·w.
pub fn product(x: &Array2<f64>, w: &[f64]) -> Array1<f64> {
    let rows = entries(x).par_chunks(w.len()).with_min_len(SHARE / w.len());
    rows.map(|row| sum_over([row, w], |[x, w]| x * w)).collect::<Vec<_>>().into()
}

/// xᵀ·v.
pub fn transposed_product(x: &Array2<f64>, v: &[f64]) -> Array1<f64> {
    let (width, rows) = (x.ncols(), SHARE / x.ncols());
    let shares = entries(x).par_chunks(rows * width).zip(v.par_chunks(rows)).map(|(x, v)| {
        let mut sum = Array1::zeros(width);
        x.chunks(width).zip(v).for_each(|(row, &factor)| sum.scaled_add(factor, &aview1(row)));
        sum
    });
    shares.collect::<Vec<_>>().iter().fold(Array1::zeros(width), |sum, share| sum + share)
}
