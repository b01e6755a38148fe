//! The results that riskbound adds to the two papers. `docs/mathematics.md`, `docs/bounds.md` and
//! `docs/soundness.md` have their proofs.

mod ball_cover;
mod bartlett;
mod chain;
pub(crate) mod chain_on_models;
mod concavity;
mod contraction;
mod cross_entropy;
mod descent;
mod distant_mass;
mod grid;
mod guarantees;
mod knapsack;
mod label_cost;
mod lambda_plus;
mod linear_rademacher;
mod lipschitz;
mod network_class;
mod population_pointwise;
mod population_seen;
mod population_wasserstein;
mod svm_class;
mod transport;
mod verdicts;
mod worst_distribution;

pub(super) fn entries() -> Vec<Box<dyn crate::Entry>> {
    listed![
        verdicts,
        descent,
        chain,
        chain_on_models,
        concavity,
        label_cost,
        worst_distribution,
        knapsack,
        cross_entropy,
        lambda_plus,
        transport,
        distant_mass,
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
        population_seen
    ]
}
