//! The results that riskbound adds to the two papers. `docs/mathematics.md`, `docs/bounds.md` and
//! `docs/soundness.md` have their proofs.

entries! {
    chain,
    chain_on_models,
    label_cost,
    worst_distribution,
    knapsack,
    cross_entropy,
    lambda_plus,
    transport,
    lipschitz,
    ball_cover,
    svm_class,
    network_class,
    grid,
    guarantees,
    contraction,
    linear_rademacher,
    bartlett,
    population_pointwise,
    population_wasserstein,
    population_seen,
}
