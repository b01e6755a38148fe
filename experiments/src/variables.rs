//! How a short study grows into many runs: tables that inherit, `$variables`, and sweeps.

use riskbound::Result;
use riskbound::report::short;
use toml::{Table, Value};

use crate::refuse;

/// The most runs in a study.
const MAX_RUNS: usize = 10_000;

/// Puts `over` on top of `base`, table by table.
pub fn merge(base: &mut Table, over: &Table) {
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

/// Replaces each string `"$name"` by that variable's value.
pub fn substitute(value: &Value, variables: &Table) -> Result<Value> {
    Ok(match value {
        Value::String(text) if let Some(name) = text.strip_prefix('$') => {
            let Some(value) = variables.get(name) else {
                let known: Vec<_> = variables.keys().collect();
                return refuse(format!("{text} is not one of the variables {known:?}"));
            };
            value.clone()
        }
        Value::Array(items) => Value::Array(
            items.iter().map(|item| substitute(item, variables)).collect::<Result<_>>()?,
        ),
        Value::Table(table) => {
            let entry = |(key, item): (&String, _)| Ok((key.clone(), substitute(item, variables)?));
            Value::Table(table.iter().map(entry).collect::<Result<_>>()?)
        }
        other => other.clone(),
    })
}

/// Every combination of the values in `vary`. A value that is a table sets several variables, and a
/// list may name the variables of `scale` and those before it.
pub fn combinations(vary: &Value, scale: &Table) -> Result<Vec<Table>> {
    let Some(vary) = vary.as_table() else { return refuse("`vary` must be a table of lists") };
    vary.iter().try_fold(vec![Table::new()], |earlier, (name, values)| {
        let mut all = Vec::new();
        for chosen in earlier {
            let values = substitute(values, &joined(scale, &chosen))?;
            let Some(values) = values.as_array().filter(|values| !values.is_empty()) else {
                return refuse(format!("vary.{name} must be a list with at least one value"));
            };
            all.extend(values.iter().map(|value| match value {
                Value::Table(linked) => joined(&chosen, linked),
                _ => joined(&chosen, &Table::from_iter([(name.clone(), value.clone())])),
            }));
            check_runs(all.len())?;
        }
        Ok(all)
    })
}

/// The variables of both tables. The second wins.
pub fn joined(first: &Table, second: &Table) -> Table {
    first.clone().into_iter().chain(second.clone()).collect()
}

pub fn check_runs(count: usize) -> Result<()> {
    if count > MAX_RUNS { refuse(format!("a study has at most {MAX_RUNS} runs")) } else { Ok(()) }
}

/// A value as a label spells it, so that `1` and `1.0` agree.
pub fn spell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Float(number) => short(*number),
        other => other.to_string(),
    }
}
