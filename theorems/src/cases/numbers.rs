//! Numbers that often tie, vanish or sit on a boundary.

use std::ops::RangeInclusive;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use riskbound::Norm;

/// The orders p that the generators draw.
pub const ORDERS: [f64; 5] = [1.0, 2.0, 3.0, 7.0, f64::INFINITY];

/// A number from 0 to `top`. Half are multiples of ¼, and the rest are inexact in binary.
pub fn up_to(top: u8) -> impl Strategy<Value = f64> + Clone {
    const PARTS: i32 = 997;
    // Shrinking drops the fraction or keeps it whole. A fraction that shrank would end in a case
    // that fails by a hair.
    let parts = (any::<bool>(), (1..PARTS).no_shrink(), 0..=4 * i32::from(top));
    parts.prop_map(move |(inexact, part, quarters)| {
        let fraction = if inexact { f64::from(part) / f64::from(PARTS) } else { 0.0 };
        ((f64::from(quarters) + fraction) / 4.0).min(top.into())
    })
}

/// A number from −`top` to `top`, drawn as by [`up_to`].
pub fn within(top: u8) -> impl Strategy<Value = f64> + Clone {
    (up_to(top), any::<bool>())
        .prop_map(|(size, negative)| if negative { 0.0 - size } else { size })
}

/// A number from −2 to 2 that is often zero.
pub fn sparse() -> impl Strategy<Value = f64> + Clone {
    (0..10u8, within(2)).prop_map(|(die, value)| if die == 0 { 0.0 } else { value })
}

/// One of [`ORDERS`].
pub fn order() -> impl Strategy<Value = f64> + Clone {
    select(&ORDERS[..])
}

/// The name of the setting for one of [`ORDERS`].
pub fn order_name(order: f64) -> &'static str {
    let names = ["p = 1", "p = 2", "p = 3", "p = 7", "p = ∞"];
    ORDERS.iter().position(|&known| known == order).map_or("other p", |place| names[place])
}

/// An exponent for a norm, the ends of the range and their neighbourhood included.
pub fn any_exponent() -> impl Strategy<Value = f64> + Clone {
    select(&[2.0, f64::INFINITY, 1.0, 1.5, 3.0, 7.0, 1.001, 1000.0][..])
}

/// A vector with this many entries, of the size 1, 2⁻⁶⁰ or 2⁶⁰.
pub fn gradient(entries: RangeInclusive<usize>) -> impl Strategy<Value = Vec<f64>> {
    (select(&[0, -60, 60][..]), vec(sparse(), entries)).prop_map(|(octave, entries)| {
        entries.into_iter().map(|entry| f64::from(entry as f32) * 2f64.powi(octave)).collect()
    })
}

/// One of the three norms.
pub fn norm() -> impl Strategy<Value = Norm> + Clone {
    select(&[Norm::L2, Norm::Linf, Norm::L1][..])
}

/// The exponent q of an ℓ_q norm.
pub fn exponent(norm: Norm) -> f64 {
    match norm {
        Norm::L1 => 1.0,
        Norm::L2 => 2.0,
        Norm::Linf => f64::INFINITY,
    }
}
