//! SiLU, GELU and hard swish, where an exporter has spelled them out in arithmetic.
//!
//! There are many spellings, so none is matched. Each result is followed as a formula in earlier
//! values, and a formula that simplifies to a [`Gate`] becomes one activation, with the constants
//! that the file stores.

use std::collections::HashMap;

use super::call::Call;
use super::proto::element;
use super::value::{Kind, Value};
use super::{Importer, Rule, activations};
use crate::error::{Result, refuse};
use crate::model::gate::Curve;
use crate::model::rescaling::{Operation, Rescaling};
use crate::model::{Activation, Gate};
use crate::wide::Wide;

/// How many of the values before a result are tried as its variable.
const VARIABLES: usize = 12;

pub const ONLY_IN_GATES: &str = "a product of computed values, a power or an error function is \
    supported only as part of SiLU, GELU or hard swish";

/// The coefficients of 1, z, z² and z³.
#[derive(Clone, Copy, Default, PartialEq)]
struct Cubic([Wide; 4]);

impl Cubic {
    const Z: Self = Self([Wide::ZERO, Wide::ONE, Wide::ZERO, Wide::ZERO]);

    fn constant(value: impl Into<Wide>) -> Self {
        Self([value.into(), Wide::ZERO, Wide::ZERO, Wide::ZERO])
    }

    fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|power| self.0[power] + other.0[power]))
    }

    fn scaled(self, factor: impl Into<Wide> + Copy) -> Self {
        Self(self.0.map(|coefficient| coefficient * factor))
    }

    fn times(self, other: Self) -> Option<Self> {
        let mut product = Self::default();
        for (i, j) in (0..4).flat_map(|i| (0..4).map(move |j| (i, j))) {
            if self.0[i] != Wide::ZERO && other.0[j] != Wide::ZERO {
                let sum = product.0.get_mut(i + j)?;
                *sum = *sum + self.0[i] * other.0[j];
            }
        }
        Some(product)
    }
}

/// `free(z) + factor(z) · curve(argument(z))`.
#[derive(Clone, Copy)]
struct Formula {
    free: Cubic,
    curved: Option<Curved>,
}

#[derive(Clone, Copy)]
struct Curved {
    factor: Cubic,
    curve: Curve,
    argument: Cubic,
}

impl From<Cubic> for Formula {
    fn from(free: Cubic) -> Self {
        Self { free, curved: None }
    }
}

impl Formula {
    fn plain(self) -> Option<Cubic> {
        self.curved.is_none().then_some(self.free)
    }

    fn plus(self, other: Self) -> Option<Self> {
        self.plain().or(other.plain())?;
        Some(Self { free: self.free.plus(other.free), curved: self.curved.or(other.curved) })
    }

    fn times(self, other: Self) -> Option<Self> {
        let (Self { free, curved }, by) =
            other.plain().map(|by| (self, by)).or(self.plain().map(|by| (other, by)))?;
        let curved = match curved {
            Some(curved) => Some(Curved { factor: curved.factor.times(by)?, ..curved }),
            None => None,
        };
        Some(Self { free: free.times(by)?, curved })
    }

    /// `middle + half · curve(argument)`.
    fn curve(
        middle: impl Into<Wide>,
        half: impl Into<Wide>,
        curve: Curve,
        argument: Cubic,
    ) -> Self {
        let curved = Curved { factor: Cubic::constant(half), curve, argument };
        Self { free: Cubic::constant(middle), curved: Some(curved) }
    }

    fn clip(z: Cubic, lo: f64, hi: f64) -> Self {
        let (middle, half) = ((Wide::exact(hi) + lo) * 0.5, (Wide::exact(hi) - lo) * 0.5);
        let argument = z.plus(Cubic::constant(-middle)).scaled(Wide::ONE / half);
        Self::curve(middle, half, Curve::Clamp, argument)
    }

    /// What a node makes of the formulas of its operands.
    fn of(call: &Call, operands: &[Self]) -> Option<Self> {
        let minus = Cubic::constant(-1.0).into();
        Some(match (call.op(), operands) {
            ("Identity" | "Transpose", &[a]) => a,
            ("Cast", &[a]) if element::REAL.contains(&(call.int("to", 0) as i32)) => a,
            ("Neg", &[a]) => a.times(minus)?,
            ("Add", &[a, b]) => a.plus(b)?,
            ("Sub", &[a, b]) => a.plus(b.times(minus)?)?,
            ("Mul", &[a, b]) => a.times(b)?,
            ("Div", &[a, _]) => a.times(Cubic::constant(Wide::ONE / scalar(call, 1)?).into())?,
            ("Pow", &[a, _]) if scalar(call, 1)? == 2.0 => a.times(a)?,
            ("Pow", &[a, _]) if scalar(call, 1)? == 3.0 => a.times(a)?.times(a)?,
            ("Sigmoid", &[a]) => Self::curve(0.5, 0.5, Curve::Tanh, a.plain()?.scaled(0.5)),
            ("Tanh", &[a]) => Self::curve(0.0, 1.0, Curve::Tanh, a.plain()?),
            ("Erf", &[a]) => Self::curve(0.0, 1.0, Curve::Erf, a.plain()?),
            ("Erfc", &[a]) => Self::curve(1.0, 1.0, Curve::Erf, a.plain()?.scaled(-1.0)),
            ("Clip", &[a, ..]) => {
                let [lo, hi] = activations::clip_ends(call).ok().filter(|[lo, hi]| lo < hi)?;
                Self::clip(a.plain()?, lo, hi)
            }
            ("HardSigmoid", &[a]) => {
                let [alpha, beta] = activations::hard_sigmoid_line(call);
                Self::clip(a.plain()?.scaled(alpha).plus(Cubic::constant(beta)), 0.0, 1.0)
            }
            _ => return None,
        })
    }

    /// The gate that this is a multiple of, and that multiple.
    fn gate(self) -> Option<(Gate, f64)> {
        let Curved { factor, curve, argument: Cubic([shift, linear, square, cubic]) } =
            self.curved?;
        // Two enclosures are the same number only if they are exact.
        let half = factor.0[1].head;
        let exact = Cubic::Z.scaled(half);
        (factor == exact && self.free == exact && [shift, square] == [Wide::ZERO; 2])
            .then_some(())?;
        Some((Gate::new(curve, linear, cubic)?, 2.0 * half))
    }
}

/// An operand that is one constant, and does not add axes to the result.
fn scalar(call: &Call, index: usize) -> Option<f64> {
    let value = call.constant(index).ok()?;
    let mut computed = call.inputs.iter().flatten().filter(|other| !other.is_constant());
    let fits = computed.all(|other| other.shape().len() >= value.shape().len());
    value.array.first().copied().filter(|_| fits && value.array.len() == 1)
}

/// The rule of operators that mean nothing to the graph outside a gate.
pub fn part_of_a_gate(_: &mut Importer, _: &Call) -> Result<Value> {
    refuse!("{ONLY_IN_GATES}")
}

/// For each result so far, its formulas in earlier values, the latest of those first.
#[derive(Default)]
pub struct Formulas<'a>(HashMap<&'a str, Vec<(Value, Formula)>>);

impl<'a> Formulas<'a> {
    /// Lowers a node: to an activation if it completes a gate, and otherwise by its `rule`.
    pub fn lower(&mut self, importer: &mut Importer, call: &Call<'a>, rule: Rule) -> Result<Value> {
        let mut formulas = self.follow(call);
        if call.op() == "Transpose" {
            for (variable, _) in &mut formulas {
                let inputs = vec![Some(variable.clone())];
                *variable = rule(importer, &Call { inputs, ..*call })?;
            }
        }
        let computed = || call.inputs.iter().flatten().filter(|value| !value.is_constant());
        let unfinished = computed().any(|value| value.kind == Kind::Unfinished)
            || matches!(call.op(), "Pow" | "Erf" | "Erfc")
            || (call.op() == "Mul" && computed().count() == 2);
        let gate =
            formulas.iter().find_map(|(variable, formula)| Some((variable, formula.gate()?)));
        let result = match (gate, formulas.first()) {
            (Some((variable, (gate, multiple))), _)
                if matches!(call.op(), "Mul" | "Div" | "Add") =>
            {
                let gated = importer.activate(variable, Activation::Gated(gate))?;
                match Rescaling::new(Operation::Multiply, [multiple]) {
                    step if step.changes_nothing() => gated,
                    step => importer.rescale(&gated, None, &[step], 1)?,
                }
            }
            (_, Some((variable, _))) if unfinished => {
                Value { array: variable.array.clone(), kind: Kind::Unfinished }
            }
            (_, None) if unfinished => part_of_a_gate(importer, call)?,
            _ => rule(importer, call)?,
        };
        self.0.insert(&call.node.outputs[0], formulas);
        Ok(result)
    }

    /// The formulas of an operand, starting with the one in which it is the variable.
    fn of(&self, call: &Call, index: usize) -> Vec<(Value, Formula)> {
        let own = call.input(index).ok().filter(|value| matches!(value.kind, Kind::Units(_)));
        let earlier = self.0.get(&call.node.inputs[index][..]).into_iter().flatten().cloned();
        let all = own.map(|value| (value.clone(), Cubic::Z.into())).into_iter().chain(earlier);
        all.take(VARIABLES).collect()
    }

    /// The formulas of a node's result, in each variable that its operands share.
    fn follow(&self, call: &Call) -> Vec<(Value, Formula)> {
        let given = (0..call.inputs.len().min(3)).filter(|&index| call.input(index).is_ok());
        let known: Vec<_> = given.map(|index| (index, self.of(call, index))).collect();
        let variables = known.iter().map(|(_, formulas)| formulas).find(|all| !all.is_empty());
        let follow = |(variable, _): &(Value, Formula)| {
            let operands = known.iter().map(|(index, formulas)| match scalar(call, *index) {
                Some(constant) => Some(Cubic::constant(constant).into()),
                None => formulas.iter().find(|(other, _)| other == variable).map(|found| found.1),
            });
            Some((variable.clone(), Formula::of(call, &operands.collect::<Option<Vec<_>>>()?)?))
        };
        variables.into_iter().flatten().filter_map(follow).collect()
    }
}
