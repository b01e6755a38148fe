//! Covering numbers, and the entropy integral of Tu et al.'s Lemma 5.

use super::magnitude::Magnitude;

/// At least ln N for a ball of some norm in `dimension` dimensions, covered by balls of that norm
/// that are `ratio` times smaller. Comparing volumes gives N ≤ (1 + 2·ratio)^dimension.
pub fn ln_cover_of_ball(dimension: f64, ratio: Magnitude) -> f64 {
    dimension * (ratio * 2.0 + 1.0).ln()
}

/// At least C(F) = ∫₀^∞ √(ln N(F, ‖·‖∞, u/2)) du.
///
/// `ln_cover(r)` must be at least ln N(F, ‖·‖∞, r), and one ball of radius `radius` must cover F.
/// Since N never rises with r, a sum over left ends lies above the integral. Below 2⁻⁶⁰·`radius`,
/// ln N is taken to go on growing as the power of 1/r that it shows there, which is safe for every
/// parametric class. The result is ∞ where that power makes the integral diverge.
///
/// ```
/// use riskbound::numerics::covering::entropy_integral;
///
/// // ln N = 1/r gives C = ∫₀² √(2/u) du = 4.
/// assert!((4.0..4.01).contains(&entropy_integral(|r| 1.0 / r, 1.0)));
/// // ln N = 1/r², as for a Lipschitz class in two dimensions, diverges.
/// assert!(entropy_integral(|r| r.powi(-2), 1.0).is_infinite());
/// ```
pub fn entropy_integral(ln_cover: impl Fn(f64) -> f64, radius: f64) -> f64 {
    const STEPS_PER_OCTAVE: i32 = 256;
    const OCTAVES: i32 = 60;
    if radius == 0.0 {
        return 0.0;
    }
    let at = |step: i32| radius * libm::exp2(-f64::from(step) / f64::from(STEPS_PER_OCTAVE));
    let strips = (0..OCTAVES * STEPS_PER_OCTAVE)
        .map(|step| (at(step) - at(step + 1)) * ln_cover(at(step + 1)).sqrt());
    let smallest = at(OCTAVES * STEPS_PER_OCTAVE);
    let power = (ln_cover(smallest / 2.0) / ln_cover(smallest)).log2().max(0.0);
    let tail = if power < 1.99 {
        smallest * ln_cover(smallest).sqrt() / (1.0 - power / 2.0)
    } else {
        f64::INFINITY
    };
    let total = 2.0 * (strips.sum::<f64>() + tail) * (1.0 + 1e-9);
    if total.is_nan() { f64::INFINITY } else { total }
}
