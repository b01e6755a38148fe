//! Staib and Jegelka, "Distributionally Robust Deep Learning as a Generalization of Adversarial
//! Training" (2017).

mod algorithm_1;
mod appendix_b;
mod ascent;
mod equation_7;
mod equation_8;
mod large_orders;
mod lemma_3_1;
mod lemma_b_1;
mod proposition_3_1;
mod proposition_3_1_models;
mod triangle;

pub(super) fn entries() -> Vec<Box<dyn crate::Entry>> {
    listed![
        proposition_3_1,
        proposition_3_1_models,
        triangle,
        lemma_3_1,
        large_orders,
        equation_7,
        equation_8,
        algorithm_1,
        ascent,
        lemma_b_1,
        appendix_b
    ]
}
