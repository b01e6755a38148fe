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
    const OCTAVES: i32 = 60;
    if radius == 0.0 {
        return 0.0;
    }
    // Each octave is half as long as the last, so the later ones can do with fewer strips.
    let ends = (0..OCTAVES).flat_map(|octave| {
        let steps = (256 >> (3 * (octave / 8))).max(1);
        (0..steps).map(move |step| f64::from(octave) + f64::from(step + 1) / f64::from(steps))
    });
    let (mut smallest, mut strips) = (radius, 0.0);
    for left in ends.map(|depth| radius * libm::exp2(-depth)) {
        strips += (smallest - left) * ln_cover(left).sqrt();
        smallest = left;
    }
    let power = (ln_cover(smallest / 2.0) / ln_cover(smallest)).log2().max(0.0);
    let tail = if power < 1.99 {
        smallest * ln_cover(smallest).sqrt() / (1.0 - power / 2.0)
    } else {
        f64::INFINITY
    };
    let total = 2.0 * (strips + tail) * (1.0 + 1e-9);
    if total.is_nan() { f64::INFINITY } else { total }
}
