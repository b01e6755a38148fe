//! One ONNX node with its inputs resolved: checked access to operands and attributes.

use super::proto::{Attribute, Node};
use super::value::Value;
use crate::error::{Result, refuse};

pub struct Call<'a> {
    pub node: &'a Node,
    /// `None` where an optional input is left out.
    pub inputs: Vec<Option<Value>>,
    pub opset: i64,
}

impl Call<'_> {
    pub fn op(&self) -> &str {
        &self.node.op_type
    }

    pub fn input(&self, index: usize) -> Result<&Value> {
        match self.inputs.get(index) {
            Some(Some(value)) => Ok(value),
            _ => refuse!("its input {index} is missing"),
        }
    }

    pub fn constant(&self, index: usize) -> Result<&Value> {
        let value = self.input(index)?;
        if !value.is_constant() {
            refuse!(
                "its input {index} depends on the model's input, and only a constant is supported"
            );
        }
        Ok(value)
    }

    pub fn optional_constant(&self, index: usize) -> Result<Option<&Value>> {
        self.input(index).ok().map(|_| self.constant(index)).transpose()
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.node.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |attribute| attribute.int)
    }

    pub fn float(&self, name: &str, default: f32) -> f64 {
        self.attribute(name).map_or(default, |attribute| attribute.float).into()
    }

    pub fn text(&self, name: &str, default: &str) -> String {
        self.attribute(name).map_or(default.into(), |a| String::from_utf8_lossy(&a.string).into())
    }

    pub fn ints(&self, name: &str) -> Option<Vec<i64>> {
        self.attribute(name).map(|attribute| attribute.ints.clone())
    }

    /// A list that older opsets give as an attribute and newer ones as an input.
    pub fn list(&self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        Ok(self.optional_constant(index)?.map(Value::integers).or_else(|| self.ints(name)))
    }

    pub fn required_list(&self, name: &str, index: usize) -> Result<Vec<i64>> {
        match self.list(name, index)? {
            Some(list) => Ok(list),
            None => refuse!("its {name} are missing"),
        }
    }
}

/// A position in `0..len`, counted from the end if negative.
pub fn position(index: i64, len: usize) -> Result<usize> {
    match usize::try_from(if index < 0 { index + len as i64 } else { index }) {
        Ok(position) if position < len => Ok(position),
        _ => refuse!("the axis or index {index} is out of range for {len}"),
    }
}

/// Distinct axes of a tensor of this rank.
pub fn axes(indices: &[i64], rank: usize) -> Result<Vec<usize>> {
    let axes = indices.iter().map(|&index| position(index, rank)).collect::<Result<Vec<_>>>()?;
    if (1..axes.len()).any(|i| axes[..i].contains(&axes[i])) {
        refuse!("the axes {indices:?} repeat");
    }
    Ok(axes)
}
