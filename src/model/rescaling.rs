//! Arithmetic between each unit and a constant, kept as the file states it.

use crate::rounding::Interval;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Add,
    Multiply,
    Divide,
    /// By the root of the constant plus this.
    DivideByRoot(f64),
}

/// One operation on every unit of a node.
#[derive(Clone, Debug)]
pub(crate) struct Rescaling {
    pub operation: Operation,
    /// Unit i has the constant at i modulo their number. There is at least one.
    pub constants: Vec<f64>,
}

impl Rescaling {
    /// Keeps one period of the constants, such as those of an image's channels.
    pub fn new(operation: Operation, constants: impl IntoIterator<Item = f64>) -> Self {
        let mut constants: Vec<_> = constants.into_iter().collect();
        let len = constants.len();
        let repeats = |&period: &usize| {
            len.is_multiple_of(period) && constants[period..] == constants[..len - period]
        };
        constants.resize((1..=len / 2).find(repeats).unwrap_or(len.max(1)), f64::NAN);
        constants.shrink_to_fit();
        Self { operation, constants }
    }

    pub fn constant(&self, unit: usize) -> f64 {
        self.constants[unit % self.constants.len()]
    }

    pub fn changes_nothing(&self) -> bool {
        match self.operation {
            Operation::Add => self.constants == [0.0],
            Operation::Multiply | Operation::Divide => self.constants == [1.0],
            Operation::DivideByRoot(_) => false,
        }
    }

    /// Holds the result for each of the `values`, which are those of the units in order.
    pub fn apply(&self, values: &mut [Interval]) {
        let operand = |&constant: &f64| match self.operation {
            Operation::DivideByRoot(epsilon) => (Interval::exact(constant) + epsilon).sqrt(),
            _ => constant.into(),
        };
        let operands: Vec<_> = self.constants.iter().map(operand).collect();
        for (value, &operand) in values.iter_mut().zip(operands.iter().cycle()) {
            *value = match self.operation {
                Operation::Add => *value + operand,
                Operation::Multiply => *value * operand,
                Operation::Divide | Operation::DivideByRoot(_) => *value / operand,
            };
        }
    }
}

/// Holds the factor by which the `steps` multiply each of this many units.
pub(crate) fn factors(steps: &[Rescaling], units: usize) -> Vec<Interval> {
    let mut factors = vec![Interval::exact(1.0); units];
    let scalings = steps.iter().filter(|step| step.operation != Operation::Add);
    scalings.for_each(|step| step.apply(&mut factors));
    factors
}

/// Holds what the `steps` make of each value.
pub(crate) fn images(steps: &[Rescaling], mut values: Vec<Interval>) -> Vec<Interval> {
    steps.iter().for_each(|step| step.apply(&mut values));
    values
}
