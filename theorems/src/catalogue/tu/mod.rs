//! Tu, Zhang and Tao, "Theoretical Analysis of Adversarial Learning: A Minimax Approach" (2019).

mod corollary_1;
mod corollary_1_lambda;
mod corollary_2;
mod corollary_2_lambda;
mod inequality_1;
mod lemma_1;
mod lemma_2;
mod lemma_3;
mod lemma_4;
mod lemma_5;
mod lemma_6;
pub(crate) mod lemmas_on_models;
mod metric;
mod proposition_1;
mod proposition_1_at_zero;
mod remark_1;
mod remark_2;
mod remark_3;
mod remark_4;
mod remark_5;
mod remark_6;
mod theorem_1;

pub(super) fn entries() -> Vec<Box<dyn crate::Entry>> {
    listed![
        metric,
        lemma_1,
        lemma_2,
        lemmas_on_models,
        inequality_1,
        proposition_1,
        proposition_1_at_zero,
        lemma_3,
        lemma_4,
        remark_1,
        lemma_5,
        lemma_6,
        remark_2,
        theorem_1,
        remark_3,
        remark_4,
        remark_5,
        corollary_1,
        corollary_1_lambda,
        corollary_2,
        corollary_2_lambda,
        remark_6
    ]
}
