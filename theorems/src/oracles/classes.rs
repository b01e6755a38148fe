//! The constants of the two classes, worked out from `docs/bounds.md` by quadrature and SVD.

use std::f64::consts::SQRT_2;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use gauss_quad::GaussLaguerre;

use crate::Trial;

/// C = 2∫₀^R √(ln N(v)) dv. With v = R·e⁻ᵗ the integrand is smooth under Laguerre's weight.
fn entropy(ln_cover: impl Fn(f64) -> f64, radius: f64) -> f64 {
    static RULE: LazyLock<GaussLaguerre> = LazyLock::new(|| {
        GaussLaguerre::new(const { NonZeroUsize::new(40).unwrap() }, Default::default())
    });
    2.0 * radius * RULE.integrate(|t| ln_cover(radius * (-t).exp()).sqrt())
}

/// Claims that riskbound's upper sum for C lies above the integral, by at most one part in 500.
pub fn compare_entropy(upper_sum: f64, integral: f64, trial: &mut Trial) {
    trial.at_most("C by quadrature/riskbound's C ≤ 1", integral / upper_sum, 1.0);
    trial.at_most("riskbound's C/C by quadrature ≤ 1.002", upper_sum / integral, 1.002);
}

/// C for the weights of norm at most Λ in `dimension` dimensions, where `range` is Λr.
pub fn linear_entropy(dimension: f64, range: f64) -> f64 {
    entropy(|v| dimension * (2.0 * range / v).ln_1p(), range)
}

/// The limits on one layer of a class.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// s_i.
    pub spectral: f64,
    /// b_i.
    pub frobenius: f64,
    /// P_i, the number of weights.
    pub parameters: f64,
}

/// The class of Corollary 2.
#[derive(Clone, Debug)]
pub struct NetworkClass {
    /// The layers' limits.
    pub layers: Vec<Limits>,
    /// Πρ_i.
    pub rho: f64,
    /// B.
    pub radius: f64,
    /// W.
    pub width: f64,
    /// γ.
    pub gamma: f64,
}

impl NetworkClass {
    /// Πρ_i s_i / γ.
    pub fn stretch(&self) -> f64 {
        self.layers.iter().map(|layer| layer.spectral).product::<f64>() * self.rho / self.gamma
    }

    /// K = √2·B·Πρ_i s_i/γ.
    pub fn scale(&self) -> f64 {
        SQRT_2 * self.radius * self.stretch()
    }

    /// Q = Σ√(b_i/s_i).
    pub fn spread(&self) -> f64 {
        self.layers.iter().map(|layer| (layer.frobenius / layer.spectral).sqrt()).sum()
    }

    /// L_F.
    pub fn lipschitz(&self) -> f64 {
        (SQRT_2 * self.stretch()).max(1.0)
    }

    /// The corollary's value for 24C.
    pub fn printed_covering(&self) -> f64 {
        288.0 * self.stretch() * self.radius * self.width * self.spread().powi(2)
    }

    /// C, from a cover of each layer's Frobenius ball at the radius η_i that is its share.
    pub fn entropy(&self) -> f64 {
        let (scale, spread) = (self.scale(), self.spread());
        let of_layer = |layer: &Limits, v: f64| {
            let share = (layer.frobenius / layer.spectral).sqrt() / spread;
            let eta = share * v * layer.spectral / scale;
            layer.parameters * (2.0 * layer.frobenius / eta).ln_1p()
        };
        entropy(|v| self.layers.iter().map(|layer| of_layer(layer, v)).sum(), scale.min(1.0))
    }
}

/// The smallest point 2^(k/4) that is at least `value`, and the share of δ that it gets. It walks
/// k = 0, 1, −1, 2, … in order, for values from 2⁻⁵⁰ to 2⁵⁰.
pub fn grid_point(value: f64) -> (f64, f64) {
    let order = [0].into_iter().chain((1..=200).flat_map(|k| [k, -k]));
    let point = |k: i32| (f64::from(k) / 4.0).exp2();
    let found = order.zip(1..).find(|&(k, _)| point(k - 1) < value && value <= point(k));
    found
        .map_or((f64::NAN, f64::NAN), |(k, j): (i32, i32)| (point(k), 1.0 / f64::from(j * (j + 1))))
}
