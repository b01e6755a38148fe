//! Holds every guarantee against the lower end that was measured for the same risk.

use std::collections::HashMap;

use riskbound::{Error, Result};

use crate::numbers::Number;

/// The usual δ. More than this share of guarantees may not fail.
const TOLERATED: f64 = 0.05;

pub struct Audit {
    checked: usize,
    failed: usize,
}

/// What a number is about, apart from its quantity.
fn subject(number: &Number) -> Vec<(&String, &String)> {
    number.labels.iter().filter(|(label, _)| *label != "quantity").collect()
}

impl Audit {
    pub fn of(numbers: &[&Number]) -> Self {
        let with = |quantities: [&'static str; 2]| {
            let sure =
                numbers.iter().filter(|number| number.label("reading") != Some("as printed"));
            sure.filter(move |number| quantities.map(Some).contains(&number.label("quantity")))
        };
        let measured: HashMap<_, _> =
            with(["measured", "risk"]).map(|risk| (subject(risk), risk.value.lower.0)).collect();
        let holds = with(["bound", "population"])
            .filter_map(|claim| Some(claim.value.upper.0 >= *measured.get(&subject(claim))?));
        let (checked, failed) = holds
            .fold((0, 0), |(checked, failed), holds| (checked + 1, failed + usize::from(!holds)));
        Self { checked, failed }
    }

    pub fn sentence(&self) -> Option<String> {
        let Self { checked, failed } = self;
        (*checked > 0)
            .then(|| format!("{failed} of {checked} guarantees lie below a measured lower end."))
    }

    pub fn verdict(&self) -> Result<()> {
        match self.sentence().filter(|_| self.failed as f64 > TOLERATED * self.checked as f64) {
            Some(sentence) => Err(Error::Stopped(format!(
                "{sentence} Are the training and test rows independent draws from one population?"
            ))),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_guarantee_below_its_own_measured_risk_fails() {
        let audit = |reading, bound| {
            let numbers = [("bound", bound, 1.0), ("measured", 0.3, 1.0), ("measured", 0.9, 2.0)]
                .map(|(quantity, value, eps)| {
                    Number::exact(quantity, value).at(eps).with("reading", reading)
                });
            let audit = Audit::of(&numbers.each_ref());
            (audit.checked, audit.failed, audit.verdict().is_ok())
        };
        assert_eq!(audit("guarantee", 0.4), (1, 0, true));
        assert_eq!(audit("guarantee", 0.2), (1, 1, false));
        assert_eq!(audit("as printed", 0.2), (0, 0, true));
    }
}
