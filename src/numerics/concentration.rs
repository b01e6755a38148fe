//! Confidence limits for the mean of independent values in [0, 1].

use statrs::function::factorial::ln_binomial;

use crate::bracket::{Bracket, Lower, Upper};
use crate::rounding::{Interval, down, up};

/// The smallest p in `[from, 1]`, or just above it, for which `unlikely(p)` holds.
fn first_unlikely(from: f64, unlikely: impl Fn(f64) -> bool) -> f64 {
    let (mut likely, mut limit) = (from, 1.0);
    for _ in 0..64 {
        let middle = 0.5 * (likely + limit);
        if unlikely(middle) { limit = middle } else { likely = middle }
    }
    limit
}

/// ln P(Binomial(n, p) ≤ k) for k ≤ np, summed term by term from k down. The continued fraction
/// for the incomplete beta function stops short of convergence when n is in the millions.
pub fn ln_binomial_tail(k: usize, n: usize, p: f64) -> f64 {
    let (mut term, mut sum) = (1.0, 1.0);
    for j in (1..=k).rev() {
        term *= j as f64 * (1.0 - p) / ((n - j + 1) as f64 * p);
        sum += term;
        if term < 1e-20 * sum {
            break;
        }
    }
    let successes = if k == 0 { 0.0 } else { k as f64 * p.ln() };
    ln_binomial(n as u64, k as u64) + successes + (n - k) as f64 * (-p).ln_1p() + sum.ln()
}

/// The rate at which `k` or fewer successes in `n` trials have probability at most `delta`.
fn binomial_upper(k: usize, n: usize, delta: f64) -> f64 {
    // The logarithms are near n ln n in size and good to about 15 digits.
    let level = delta.ln() - 1e-11 - n as f64 * 1e-13;
    first_unlikely(k as f64 / n as f64, |p| k < n && ln_binomial_tail(k, n, p) <= level)
}

/// The Clopper–Pearson bracket on a rate, when between `fewest` and `most` of `n` independent
/// trials succeeded. Each end fails with probability at most `delta / 2`.
pub fn clopper_pearson(fewest: usize, most: usize, n: usize, delta: f64) -> Bracket {
    Bracket {
        lower: Lower(down::sub(1.0, binomial_upper(n - fewest, n, delta / 2.0))),
        upper: Upper(binomial_upper(most, n, delta / 2.0)),
    }
}

/// At least √(ln(1/δ) / 2n), Hoeffding's one-sided deviation for a mean of n values in [0, 1].
pub fn hoeffding(n: usize, delta: f64) -> f64 {
    (-Interval::exact(delta).ln() / (2.0 * n as f64)).sqrt().hi
}

/// The largest true mean that a sample mean of `mean` leaves plausible at level `delta`: the
/// inverse of kl(mean ‖ ·) = ln(1/δ)/n, by Hoeffding's bound in its relative-entropy form.
pub fn kl_upper(mean: f64, n: usize, delta: f64) -> f64 {
    let level = (-Interval::exact(delta).ln() / n as f64).hi;
    let term = |a: Interval, b: Interval| if a.hi == 0.0 { a } else { a * (a / b).ln() };
    let (q, one) = (Interval::exact(mean), Interval::exact(1.0));
    first_unlikely(mean, |p| (term(q, p.into()) + term(one - q, one - p)).lo >= level)
}

/// The smallest such mean.
pub fn kl_lower(mean: f64, n: usize, delta: f64) -> f64 {
    down::sub(1.0, kl_upper(up::sub(1.0, mean), n, delta))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kl_limit_lies_between_the_exact_limit_and_hoeffdings() {
        for (k, n) in [(0, 10), (3, 10), (192, 10_000), (9_999, 10_000)] {
            let mean = k as f64 / n as f64;
            let (exact, limit) = (clopper_pearson(k, k, n, 0.1), kl_upper(mean, n, 0.05));
            assert!(exact.upper.0 <= limit + 1e-9 && limit <= mean + hoeffding(n, 0.05));
            assert!(kl_lower(mean, n, 0.05) <= exact.lower.0 + 1e-9);
        }
        assert!((kl_upper(0.0, 10, 0.05) - (1.0 - 0.05f64.powf(0.1))).abs() < 1e-12);
    }

    #[test]
    fn clopper_pearson_matches_closed_forms_and_published_values() {
        let none = clopper_pearson(0, 0, 100, 0.05);
        assert_eq!(none.lower.0, 0.0);
        assert!((0.0..1e-10).contains(&(none.upper.0 - (1.0 - 0.025f64.powf(0.01)))));
        assert_eq!(clopper_pearson(7, 7, 7, 0.05).upper.0, 1.0);
        // The textbook interval for 5 successes in 10 trials.
        let half = clopper_pearson(5, 5, 10, 0.05);
        assert!((half.lower.0 - 0.187086).abs() < 1e-6 && (half.upper.0 - 0.812914).abs() < 1e-6);
        // At this size the normal approximation is good to six digits.
        let large = clopper_pearson(5_000_000, 5_000_000, 10_000_000, 0.05);
        assert!((large.upper.0 - (0.5 + 1.959964 * 0.5 / 1e7f64.sqrt())).abs() < 1e-7);
    }
}
