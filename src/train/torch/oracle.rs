//! Linear optimisation over ℓq and ℓ_{p,q} balls, in closed form (Staib and Jegelka, Appendix B).
//!
//! Each row of a tensor is one example. Nothing here waits for the device.

use tch::{Kind, Tensor};

use crate::train::Exponent;

/// The rows divided by their largest sizes, so that no power of them overflows or vanishes, and
/// those sizes.
fn scaled(rows: &Tensor) -> (Tensor, Tensor) {
    let largest = rows.abs().amax(-1, true);
    (rows / (&largest + largest.eq(0.0)), largest)
}

/// The ℓq norm of each row, as a column.
pub fn lengths(rows: &Tensor, q: Exponent) -> Tensor {
    if q == Exponent::INFINITY {
        return rows.abs().amax(-1, true);
    }
    let (unit, largest) = scaled(rows);
    unit.norm_scalaropt_dim(q.get(), -1, true) * largest
}

/// Lemma B.1, repaired: for each row c, the v that maximises ⟨c, v⟩ over ‖v‖_q ≤ 1,
///
/// ```text
/// v_j ∝ sign(c_j)·|c_j|^(1/(q − 1)).
/// ```
///
/// At q = 1 all weight goes to one largest entry, and a row of zeros gives zeros.
pub fn steepest(c: &Tensor, q: Exponent) -> Tensor {
    let sizes = match q.get() {
        f64::INFINITY => return c.sign(),
        1.0 => c.zeros_like().scatter_value(-1, &c.abs().argmax(-1, true), 1.0),
        q => {
            let powers = scaled(c).0.abs().pow_tensor_scalar(1.0 / (q - 1.0));
            // The largest power is 1, unless all are 0.
            &powers / powers.norm_scalaropt_dim(q, -1, true).clamp_min(1.0)
        }
    };
    sizes * c.sign()
}

/// Appendix B: the X that maximises ⟨C, X⟩ over ‖X‖_{p,q} ≤ 1, where ‖X‖_{p,q} is the ℓp norm of
/// the rows' ℓq norms. Row i is ε_i·v_i, with v_i steepest for c_i, and ε steepest for the ⟨c_i, v_i⟩.
///
/// ```
/// use riskbound::train::{Exponent, adversary::oracle, tch::Tensor};
///
/// let c = Tensor::from_slice2(&[[1.0, -2.0], [4.0, 0.0]]);
/// let x = oracle(&c, Exponent::TWO, Exponent::INFINITY);
/// assert!(x.allclose(&Tensor::from_slice2(&[[0.6, -0.6], [0.8, 0.0]]), 1e-12, 0.0, false));
/// ```
pub fn oracle(c: &Tensor, p: Exponent, q: Exponent) -> Tensor {
    oracle_within(c, p, q, &Tensor::ones(1, (Kind::Double, c.device())))
}

/// The oracle for the ball of this radius.
pub(super) fn oracle_within(c: &Tensor, p: Exponent, q: Exponent, radius: &Tensor) -> Tensor {
    let directions = steepest(c, q);
    let gains = (c * &directions).sum_dim_intlist(-1, false, None).to_kind(Kind::Double);
    directions * (steepest(&gains, p) * radius).to_kind(c.kind()).unsqueeze(-1)
}

/// Moves each row into the ℓq ball of this radius: to the nearest point for q = 1, 2 and ∞, and
/// toward the centre for other q.
pub fn project(rows: &Tensor, q: Exponent, radius: f64) -> Tensor {
    match q.get() {
        f64::INFINITY => rows.clamp(-radius, radius),
        1.0 => {
            // The level with Σ(|x| − level)₊ = radius is the largest of these candidates.
            let sizes = rows.abs();
            let counts = Tensor::arange_start(1, rows.size()[1] + 1, (rows.kind(), rows.device()));
            let levels = (sizes.sort(-1, true).0.cumsum(-1, None) - radius) / counts;
            (sizes - levels.amax(-1, true).clamp_min(0.0)).clamp_min(0.0) * rows.sign()
        }
        _ => {
            rows * shrinkage(
                &lengths(rows, q),
                &rows.new_full(1, radius, (rows.kind(), rows.device())),
            )
        }
    }
}

/// min(1, allowed / actual), which is 1 where both are zero.
pub(super) fn shrinkage(actual: &Tensor, allowed: &Tensor) -> Tensor {
    (allowed / actual).where_scalarother(&actual.gt_tensor(allowed), 1.0)
}
