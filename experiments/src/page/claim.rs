//! Claims that some numbers lie below others, and their verdicts.

use riskbound::report::Table;
use riskbound::{Bracket, Lower, Result, Upper};
use serde::Deserialize;
use toml::Value;

use super::select;
use crate::Place;
use crate::numbers::{Number, Repeats, Selection, group};
use crate::variables::spell;

/// With fewer runs of a model, no verdict is drawn.
const FEWEST_SEEDS: usize = 3;

pub const RULE: &str = "Each number is a mean over seeds, with their range in parentheses. A claim \
    is reproduced if every comparison in it holds between every seed of one model and every seed of \
    the other. It is not reproduced if one comparison fails between all of them. Otherwise, or with \
    fewer than three seeds, it is inconclusive.";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    text: String,
    select: Selection,
    /// The label whose values are compared.
    by: String,
    /// Groups of its values. All of one group lie below all of each later group.
    ascending: Vec<Vec<Value>>,
    /// By how much they may lie above instead.
    #[serde(default)]
    margin: f64,
    /// Labels to average over.
    #[serde(default)]
    mean: Vec<String>,
    /// Labels for each of whose values the claim is judged apart.
    #[serde(default)]
    each: Vec<String>,
    /// Compares distances from the mean of these numbers.
    distance_from: Option<Selection>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Reproduced,
    Inconclusive,
    NotReproduced,
}

/// The verdict on "`low` lies below `high` + `margin`".
fn compare(low: &Repeats, high: &Repeats, margin: f64) -> Verdict {
    match (low.range(), high.range()) {
        _ if low.0.len().min(high.0.len()) < FEWEST_SEEDS => Verdict::Inconclusive,
        (low, high) if low.upper.0 < high.lower.0 + margin => Verdict::Reproduced,
        (low, high) if low.lower.0 > high.upper.0 + margin => Verdict::NotReproduced,
        _ => Verdict::Inconclusive,
    }
}

/// The least and the greatest distance between a point of each bracket.
fn distance(a: Bracket, b: Bracket) -> Bracket {
    let (least, most) = (a.lower.0 - b.upper.0, a.upper.0 - b.lower.0);
    Bracket { lower: Lower(least.max(-most).max(0.0)), upper: Upper(most.max(-least)) }
}

impl Claim {
    /// The verdict on some of the numbers, with the values behind it.
    fn judge(&self, chosen: &[&Number], origin: Option<Bracket>) -> Result<[String; 2]> {
        let (mut found, mut shown) = (Vec::new(), Vec::new());
        for (tier, values) in self.ascending.iter().enumerate() {
            for value in values.iter().map(spell) {
                let own = chosen.iter().filter(|number| number.label(&self.by) == Some(&value));
                let own: Vec<_> = own.copied().collect();
                let Some(first) = own.first() else {
                    shown.push(format!("{value}: no run finished"));
                    found.push((tier, Repeats(Vec::new())));
                    continue;
                };
                let mut repeats = Repeats::of(&own, &self.mean)?;
                if let Some(origin) = origin {
                    repeats.0.iter_mut().for_each(|value| *value = distance(*value, origin));
                }
                shown.push(format!("{}: {repeats}", first.name(std::slice::from_ref(&self.by))));
                found.push((tier, repeats));
            }
        }
        let verdicts = found.iter().flat_map(|(tier, low)| {
            let later = found.iter().filter(move |(other, _)| other > tier);
            later.map(|(_, high)| compare(low, high, self.margin))
        });
        let verdict = match verdicts.max() {
            Some(Verdict::Reproduced) => "reproduced",
            Some(Verdict::NotReproduced) => "not reproduced",
            _ => "inconclusive",
        };
        Ok([verdict.into(), shown.join("; ")])
    }

    fn rows(&self, numbers: &[&Number]) -> Result<Vec<Vec<String>>> {
        let origin = |from| Repeats::of(&select(from, numbers)?, &self.mean);
        let origin = self.distance_from.as_ref().map(origin).transpose()?.map(|all| all.mean());
        let row = |(name, chosen): (String, Vec<_>)| {
            let text =
                if name.is_empty() { self.text.clone() } else { format!("{} ({name})", self.text) };
            Ok([text].into_iter().chain(self.judge(&chosen, origin)?).collect())
        };
        group(&select(&self.select, numbers)?, &self.each).into_iter().map(row).collect()
    }
}

pub fn judge(claims: &[Claim], numbers: &[&Number]) -> Result<Table> {
    let mut rows = Vec::new();
    for claim in claims {
        rows.extend(claim.rows(numbers).at(format_args!("the claim {:?}", claim.text))?);
    }
    Ok(Table {
        title: "Claims".into(),
        header: ["claim", "verdict", "numbers"].map(Into::into).into(),
        rows,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(settings: &str, models: &[(&str, &[f64])]) -> String {
        let claim =
            toml::from_str(&format!("text = ''\nselect = {{}}\nby = 'model'\n{settings}")).unwrap();
        let runs = models.iter().flat_map(|&(model, errors)| {
            errors.iter().zip(0..).map(move |(&error, seed)| {
                Number::exact("error", error).with("model", model).with("seed", &seed.to_string())
            })
        });
        let numbers: Vec<_> = runs.collect();
        judge(&[claim], &numbers.iter().collect::<Vec<_>>()).unwrap().rows[0][1].clone()
    }

    #[test]
    fn a_verdict_needs_the_seeds_to_separate() {
        let models: [(_, &[f64]); 4] = [
            ("a", &[1.0, 2.0, 3.0]),
            ("b", &[4.0, 5.0, 9.0]),
            ("c", &[2.5, 7.0, 8.0]),
            ("d", &[20.0, 21.0]),
        ];
        let cases = [
            ("ascending = [['a'], ['b']]", "reproduced"),
            ("ascending = [['b'], ['a']]", "not reproduced"),
            ("ascending = [['a'], ['b', 'c']]", "inconclusive"),
            ("ascending = [['b'], ['c'], ['a']]", "not reproduced"),
            ("ascending = [['a'], ['d']]", "inconclusive"),
            ("ascending = [['a'], ['absent']]", "inconclusive"),
            ("ascending = [['a'], ['c']]\nmargin = 1", "reproduced"),
            ("ascending = [['b'], ['a']]\ndistance_from = { model = 'd' }", "reproduced"),
        ];
        for (settings, expected) in cases {
            assert_eq!(verdict(settings, &models), expected, "{settings}");
        }
    }
}
