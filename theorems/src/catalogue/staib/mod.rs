//! Staib and Jegelka, "Distributionally Robust Deep Learning as a Generalization of Adversarial
//! Training" (2017).

entries! {
    proposition_3_1,
    proposition_3_1_models,
    triangle,
    lemma_3_1,
    large_orders,
    equation_7,
    equation_8,
}
