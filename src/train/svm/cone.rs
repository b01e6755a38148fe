//! The cone of an interior-point method: non-negative entries, and then one second-order cone
//! {(t, w) : ‖w‖₂ ≤ t}, which may be empty.

use ndarray::{Array1, ArrayView1, s};

pub type Vector = Array1<f64>;

#[derive(Clone, Copy)]
pub struct Cone {
    /// The number of non-negative entries.
    pub linear: usize,
    /// The number of all entries.
    pub len: usize,
}

/// t² − ‖w‖², in a form that keeps its digits near the boundary.
fn determinant(v: ArrayView1<f64>) -> f64 {
    let length = rest(v, v).sqrt();
    (v[0] - length) * (v[0] + length)
}

/// The inner product without the first entries.
fn rest(a: ArrayView1<f64>, b: ArrayView1<f64>) -> f64 {
    a.slice(s![1..]).dot(&b.slice(s![1..]))
}

impl Cone {
    /// The part in the second-order cone, if there is one.
    fn round<'a>(&self, v: &'a Vector) -> Option<ArrayView1<'a, f64>> {
        (self.len > self.linear).then(|| v.slice(s![self.linear..]))
    }

    /// Entries by `flat`, and the second-order part by `round`.
    fn combine(
        &self,
        [a, b]: [&Vector; 2],
        flat: impl Fn(f64, f64) -> f64,
        round: impl Fn(ArrayView1<f64>, ArrayView1<f64>) -> (f64, Vector),
    ) -> Vector {
        let mut result = ndarray::Zip::from(a).and(b).map_collect(|&a, &b| flat(a, b));
        if let (Some(a), Some(b)) = (self.round(a), self.round(b)) {
            let (first, all) = round(a, b);
            result.slice_mut(s![self.linear..]).assign(&all);
            result[self.linear] = first;
        }
        result
    }

    /// The number of complementarity conditions.
    pub fn degree(&self) -> f64 {
        self.len.min(self.linear + 1) as f64
    }

    /// The unit of the Jordan product.
    pub fn unit(&self) -> Vector {
        (0..self.len).map(|i| f64::from(u8::from(i <= self.linear))).collect()
    }

    /// The Jordan product a ∘ b.
    pub fn product(&self, a: &Vector, b: &Vector) -> Vector {
        self.combine([a, b], |a, b| a * b, |a, b| (a.dot(&b), &a * b[0] + &b * a[0]))
    }

    /// The v with a ∘ v = b.
    pub fn quotient(&self, a: &Vector, b: &Vector) -> Vector {
        let round = |a: ArrayView1<f64>, b: ArrayView1<f64>| {
            let first = (a[0] * b[0] - rest(a, b)) / determinant(a);
            (first, (&b - &a * first) / a[0])
        };
        self.combine([a, b], |a, b| b / a, round)
    }

    /// `v` moved along the unit until it lies well inside.
    pub fn inside(&self, v: Vector) -> Vector {
        let round = self.round(&v).map(|v| v[0] - rest(v, v).sqrt());
        let least = v.iter().take(self.linear).copied().chain(round).fold(1.0, f64::min);
        v + self.unit() * (1.0 - least)
    }

    /// The largest step from `v`, which lies inside, along `direction`.
    pub fn reach(&self, v: &Vector, direction: &Vector) -> f64 {
        let flat = v.iter().zip(direction).take(self.linear).map(|(v, d)| -d / v);
        let round = self.round(v).zip(self.round(direction)).map(|(v, d)| {
            // The largest root u of det(u·v + d), whose inverse is the step to the boundary.
            let (a, half) = (determinant(v), v[0] * d[0] - rest(v, d));
            ((half * half - a * determinant(d)).max(0.0).sqrt() - half) / a
        });
        1.0 / flat.chain(round).fold(f64::MIN_POSITIVE, f64::max)
    }

    /// The Nesterov–Todd scaling: the symmetric W with W·dual = W⁻¹·slack.
    pub fn scaling(self, slack: &Vector, dual: &Vector) -> Scaling {
        let round = |s: ArrayView1<f64>, z: ArrayView1<f64>| {
            let (s, z) = (&s / determinant(s).sqrt(), &z / determinant(z).sqrt());
            let twice = (2.0 + 2.0 * s.dot(&z)).sqrt();
            ((s[0] + z[0]) / twice, (s - z) / twice)
        };
        let ratio = self.round(slack).zip(self.round(dual));
        Scaling {
            cone: self,
            point: self.combine([slack, dual], |s, z| (s / z).sqrt(), round),
            size: ratio.map_or(1.0, |(s, z)| (determinant(s) / determinant(z)).powf(0.25)),
        }
    }
}

/// A diagonal on the non-negative entries, and `size` times a hyperbolic rotation on the others.
pub struct Scaling {
    cone: Cone,
    point: Vector,
    size: f64,
}

impl Scaling {
    /// W·v.
    pub fn apply(&self, v: &Vector) -> Vector {
        self.cone.combine([&self.point, v], |w, v| v * w, |w, v| rotate(w, v, 1.0, self.size))
    }

    /// W⁻¹·v.
    pub fn undo(&self, v: &Vector) -> Vector {
        let round = |w: ArrayView1<f64>, v: ArrayView1<f64>| rotate(w, v, -1.0, 1.0 / self.size);
        self.cone.combine([&self.point, v], |w, v| v / w, round)
    }

    /// An entry of W⁻² for a non-negative entry.
    pub fn weight(&self, entry: usize) -> f64 {
        self.point[entry].powi(-2)
    }

    /// The entry (i, j) of W⁻² within the second-order cone.
    pub fn round_weight(&self, i: usize, j: usize) -> f64 {
        let sign = |i| if i == 0 { 1.0 } else { -1.0 };
        let mirrored = |i| sign(i) * self.point[self.cone.linear + i];
        (2.0 * mirrored(i) * mirrored(j) - if i == j { sign(i) } else { 0.0 }) / self.size.powi(2)
    }
}

fn rotate(w: ArrayView1<f64>, v: ArrayView1<f64>, sign: f64, size: f64) -> (f64, Vector) {
    let inner = rest(w, v);
    ((w[0] * v[0] + sign * inner) * size, (&v + &w * (sign * v[0] + inner / (1.0 + w[0]))) * size)
}
