//! Every spectral bound against LAPACK's singular values.

mod onnx;

use ndarray_linalg::{EigValsh, Inverse, SVD, UPLO};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use riskbound::Model;
use riskbound::model::{Activation, Sequential};
use riskbound::ndarray::Array2;
use riskbound::numerics::spectral::spectral_norm;

fn random(rng: &mut ChaCha8Rng, rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_simple_fn((rows, columns), || rng.random_range(-1.0..1.0))
}

fn largest_singular_value(matrix: &Array2<f64>) -> f64 {
    matrix.svd(false, false).unwrap().1[0]
}

/// Symmetrised first, since LAPACK reads only one triangle.
fn largest_eigenvalue(matrix: &Array2<f64>) -> f64 {
    ((matrix + &matrix.t()) / 2.0).eigvalsh(UPLO::Upper).unwrap().fold(f64::MIN, |a, &b| a.max(b))
}

fn assert_above(bound: f64, truth: f64, excess: f64) {
    assert!(truth <= bound && bound <= truth * (1.0 + excess), "{bound} against {truth}");
}

#[test]
fn dense_matrices() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for (rows, columns) in [(1, 1), (1, 9), (40, 3), (60, 60), (320, 500)] {
        let full = random(&mut rng, rows, columns);
        let rank_one = random(&mut rng, rows, 1).dot(&random(&mut rng, 1, columns));
        let clustered = Array2::from_shape_fn((rows, columns), |(i, j)| {
            if i == j { 1.0 + 1e-9 * i as f64 } else { 0.0 }
        });
        for matrix in [&full * 1e-90, &full * 1e90, full, rank_one, clustered] {
            assert_above(spectral_norm(matrix.view()), largest_singular_value(&matrix), 1e-6);
        }
    }
}

/// The matrix of a linear model, one basis vector at a time.
fn unrolled(model: &Model) -> Array2<f64> {
    let (mut evaluator, mut matrix) =
        (model.evaluator(), Array2::zeros((model.features(), model.classes())));
    for (i, mut image) in matrix.rows_mut().into_iter().enumerate() {
        let basis: Vec<_> = (0..model.features()).map(|j| f32::from(i == j)).collect();
        image
            .iter_mut()
            .zip(evaluator.logits(&basis))
            .for_each(|(entry, &value)| *entry = value.into());
    }
    matrix
}

#[test]
fn convolutions_as_unrolled_operators() {
    type Case = ([usize; 4], [usize; 4], &'static [(&'static str, &'static [usize])], f64);
    // The last three are too large to unroll in the product, and go by frequencies.
    let cases: [Case; 6] = [
        ([1, 2, 7, 6], [3, 2, 3, 2], &[("pads", &[1, 0, 2, 1])], 1e-6),
        ([1, 3, 9, 9], [4, 3, 4, 4], &[("strides", &[2, 3]), ("dilations", &[2, 1])], 1e-6),
        ([1, 4, 6, 6], [6, 2, 3, 3], &[("group", &[2])], 1e-6),
        ([1, 3, 24, 24], [3, 3, 3, 3], &[("pads", &[1, 1, 1, 1])], 0.03),
        ([1, 2, 30, 29], [9, 2, 4, 3], &[("strides", &[2, 2]), ("pads", &[1, 1, 1, 1])], 0.03),
        ([1, 2, 30, 29], [8, 2, 3, 3], &[("strides", &[3, 1]), ("dilations", &[2, 2])], 0.05),
    ];
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for (input, kernel, attributes, excess) in cases {
        let weights: Vec<f32> =
            (0..kernel.iter().product()).map(|_| rng.random_range(-1.0..1.0)).collect();
        let model = onnx::convolution(input, kernel, &weights, attributes);
        let (norms, matrix) = (model.norms().layers[1][0], unrolled(&model));
        assert_above(norms.spectral, largest_eigenvalue(&matrix.dot(&matrix.t())).sqrt(), excess);
        assert_above(norms.frobenius, matrix.pow2().sum().sqrt(), 1e-9);
    }
}

/// The largest ‖(e_i − e_j)ᵀ·J‖, from J·Jᵀ.
fn largest_gap(gram: &Array2<f64>) -> f64 {
    gram.indexed_iter()
        .map(|((i, j), entry)| gram[[i, i]] + gram[[j, j]] - 2.0 * entry)
        .fold(0.0, f64::max)
        .sqrt()
}

#[test]
fn the_margins_lipschitz_bound_is_eclipse_fast_and_above_every_activation_pattern() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for _ in 0..20 {
        let weights =
            [(5, 7), (6, 5), (3, 6)].map(|(rows, columns)| random(&mut rng, rows, columns));
        let dense = |chain: Sequential, l: usize| {
            chain.dense(weights[l].clone(), &vec![0.1; weights[l].nrows()]).unwrap()
        };
        let chain = (1..3).fold(dense(Sequential::new(7), 0), |chain, l| {
            dense(chain.activation(Activation::Relu).unwrap(), l)
        });
        let norms = chain.finish().unwrap().norms();
        let bound = norms.margin_lipschitz.0;

        let eclipse = |scale: f64| {
            let gram = weights[1..].iter().fold(weights[0].dot(&weights[0].t()), |gram, next| {
                let lambda = scale / largest_eigenvalue(&gram);
                let m = Array2::eye(gram.nrows()) * (2.0 * lambda) - gram * (lambda * lambda);
                next.dot(&m.inv().unwrap()).dot(&next.t())
            });
            largest_gap(&gram)
        };
        let best = [1.0, 1.3, 1.6, 1.8].map(eclipse).into_iter().fold(f64::MAX, f64::min);
        assert!((bound / best - 1.0).abs() < 1e-6, "{bound} against {best}");
        assert_above(
            norms.norm_product.upper().0,
            2f64.sqrt() * weights.iter().map(largest_singular_value).product::<f64>(),
            1e-6,
        );
        for pattern in 0..1 << 11 {
            let on = |from: usize, len: usize| {
                Array2::from_shape_fn((len, 1), |(i, _)| f64::from(pattern >> (from + i) & 1))
            };
            let jacobian =
                weights[2].dot(&(weights[1].dot(&(&weights[0] * &on(0, 5))) * &on(5, 6)));
            assert!(largest_gap(&jacobian.dot(&jacobian.t())) <= bound);
        }
    }
}
