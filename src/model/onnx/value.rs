//! What an ONNX tensor is while the file is being read, and how stored tensors are decoded.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use ndarray::{ArcArray, ArrayD, IxDyn};

use super::proto::{self, element};
use crate::error::{Place, Result, refuse};
use crate::files::folder_of;
use crate::model::MAX_UNITS;
use crate::model::graph::{Graph, NodeId};

/// The most entries in one constant tensor.
const MAX_CONSTANT: usize = 1 << 28;

/// What the entries of a [`Value`] mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Integer,
    Half,
    /// bfloat16.
    Brain,
    Single,
    Double,
    /// Each entry is a place in [`Store::texts`].
    Text,
    /// Each entry is the index of a unit of this node.
    Units(NodeId),
    /// As `Units`, but the model has gone on to turn these logits into probabilities or a label.
    Decided(NodeId),
    /// Part of a formula that may yet become an activation. Only its shape means anything.
    Unfinished,
}

/// A constant, or an arrangement of the units of one node. Reshaping, transposing and slicing
/// treat both alike, so they cost nothing when the model runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub kind: Kind,
    pub array: ArcArray<f64, IxDyn>,
}

impl Value {
    pub fn new(array: ArrayD<f64>, kind: Kind) -> Self {
        Self { array: array.into_shared(), kind }
    }

    pub fn from_vec(shape: &[usize], entries: Vec<f64>, kind: Kind) -> Result<Self> {
        let count = entries.len();
        let array = ArrayD::from_shape_vec(shape, entries);
        Ok(Self::new(array.at(format_args!("{count} values for the shape {shape:?}"))?, kind))
    }

    /// The units of `node`, in their own order.
    pub fn of_node(node: NodeId, shape: &[usize]) -> Result<Self> {
        let kind = Kind::Units(node);
        Self::from_vec(
            shape,
            (0..size_within_limit(shape, kind)?).map(|i| i as f64).collect(),
            kind,
        )
    }

    /// The units of a node that stores a `[batch, channel, ...]` tensor with the channels last,
    /// so that the inputs of a convolution lie side by side.
    pub fn of_channels_last(node: NodeId, shape: &[usize]) -> Result<Self> {
        let rank = shape.len();
        if rank < 3 {
            return Self::of_node(node, shape);
        }
        let stored = [&shape[..1], &shape[2..], &shape[1..2]].concat();
        let Self { array, kind } = Self::of_node(node, &stored)?;
        let axes: Vec<_> = [0, rank - 1].into_iter().chain(1..rank - 1).collect();
        Ok(Self { array: array.permuted_axes(axes), kind })
    }

    pub fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.kind, Kind::Integer | Kind::Half | Kind::Brain | Kind::Single | Kind::Double)
    }

    /// The node whose units these are.
    pub fn node(&self) -> Result<NodeId> {
        match self.kind {
            Kind::Units(node) => Ok(node),
            Kind::Decided(_) => {
                refuse!("it computes on probabilities; Softmax is supported only at the end")
            }
            _ => refuse!("its data does not depend on the model's input"),
        }
    }

    /// The entries as unit indices, in row-major order.
    pub fn units(&self) -> impl Iterator<Item = usize> {
        self.array.iter().map(|&unit| unit as usize)
    }

    pub fn integers(&self) -> Vec<i64> {
        self.array.iter().map(|&entry| entry as i64).collect()
    }

    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        let from = self.shape();
        size_within_limit(shape, Kind::Single)?;
        let array =
            self.array.to_shape(shape).at(format_args!("reshaping {from:?} to {shape:?}"))?;
        Ok(Self::new(array.into_owned(), self.kind))
    }

    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        check_growth(shape, self.array.len())?;
        match self.array.broadcast(shape) {
            Some(array) => Ok(Self::new(array.as_standard_layout().into_owned(), self.kind)),
            None => refuse!("the shape {:?} does not broadcast to {shape:?}", self.shape()),
        }
    }

    /// Rounds the entries to this value's own type.
    pub fn rounded(mut self) -> Self {
        match self.kind {
            Kind::Integer => self.array.mapv_inplace(f64::trunc),
            Kind::Half => self.array.mapv_inplace(|entry| f16::from_f32(entry as f32).into()),
            Kind::Brain => self.array.mapv_inplace(|entry| bf16::from_f32(entry as f32).into()),
            Kind::Single => self.array.mapv_inplace(|entry| f64::from(entry as f32)),
            _ => {}
        }
        self
    }
}

/// The number of entries of a tensor of this shape and kind.
pub fn size_within_limit(shape: &[usize], kind: Kind) -> Result<usize> {
    let limit =
        if matches!(kind, Kind::Units(_) | Kind::Decided(_)) { MAX_UNITS } else { MAX_CONSTANT };
    match shape.iter().try_fold(1usize, |size, &dim| size.checked_mul(dim.max(1))) {
        Some(size) if size <= limit => Ok(shape.iter().product()),
        _ => refuse!("a tensor of shape {shape:?} is past the limit of {limit} entries"),
    }
}

/// Checks the shape of a tensor that is made from one with `from` entries. Only stored weights may
/// have more entries than a model has units.
pub fn check_growth(shape: &[usize], from: usize) -> Result<()> {
    if size_within_limit(shape, Kind::Single)? > from {
        size_within_limit(shape, Kind::Units(Graph::INPUT))?;
    }
    Ok(())
}

/// The shape to which two shapes broadcast, if they do.
pub fn joint_shape(a: &[usize], b: &[usize]) -> Vec<usize> {
    let dim = |shape: &[usize], back: usize| shape.iter().rev().nth(back).copied().unwrap_or(1);
    let joint = |back| if dim(a, back) == 1 { dim(b, back) } else { dim(a, back) };
    (0..a.len().max(b.len())).rev().map(joint).collect()
}

pub fn sizes(integers: &[i64]) -> Result<Vec<usize>> {
    let sizes = integers.iter().map(|&size| usize::try_from(size)).collect::<Result<_, _>>();
    sizes.at(format_args!("{integers:?} are not sizes"))
}

/// Decodes the tensors of one model file.
pub struct Store<'a> {
    /// The model's file, if it has one.
    model: Option<&'a Path>,
    /// The external data files that were read.
    pub opened: Vec<PathBuf>,
    /// The entries of all tensors of text.
    pub texts: Vec<String>,
    /// Whether a 16-bit float has occurred.
    pub half_precision: bool,
}

impl<'a> Store<'a> {
    pub fn new(model: Option<&'a Path>) -> Self {
        Self { model, opened: Vec::new(), texts: Vec::new(), half_precision: false }
    }

    /// The kind of constant with this ONNX element type.
    pub fn kind_of(&mut self, code: i32) -> Result<Kind> {
        self.half_precision |= matches!(code, element::FLOAT16 | element::BFLOAT16);
        Ok(match code {
            element::FLOAT16 => Kind::Half,
            element::BFLOAT16 => Kind::Brain,
            element::FLOAT => Kind::Single,
            element::DOUBLE => Kind::Double,
            element::INT32 | element::INT64 | element::BOOL => Kind::Integer,
            _ => refuse!("ONNX element type {code} is not supported; export the model in float32"),
        })
    }

    pub fn decode(&mut self, tensor: &proto::Tensor) -> Result<Value> {
        if tensor.element == element::STRING {
            let first = self.texts.len();
            self.texts
                .extend(tensor.strings.iter().map(|text| String::from_utf8_lossy(text).into()));
            let places = (first..self.texts.len()).map(|place| place as f64).collect();
            return Value::from_vec(&sizes(&tensor.dims)?, places, Kind::Text);
        }
        let (shape, kind) = (sizes(&tensor.dims)?, self.kind_of(tensor.element)?);
        let count = size_within_limit(&shape, kind)?;
        let raw = if tensor.location == 1 {
            let width = match tensor.element {
                element::BOOL => 1,
                element::FLOAT16 | element::BFLOAT16 => 2,
                element::FLOAT | element::INT32 => 4,
                _ => 8,
            };
            self.read_external(tensor, count * width)?.into()
        } else {
            tensor.raw.clone()
        };
        fn words<const N: usize>(raw: &[u8], decode: fn([u8; N]) -> f64) -> Vec<f64> {
            raw.as_chunks().0.iter().map(|&word| decode(word)).collect()
        }
        let bits = tensor.int32s.iter().map(|&bits| bits as u16);
        let entries = match tensor.element {
            element::FLOAT16 if raw.is_empty() => bits.map(|v| f16::from_bits(v).into()).collect(),
            element::BFLOAT16 if raw.is_empty() => {
                bits.map(|v| bf16::from_bits(v).into()).collect()
            }
            element::FLOAT if raw.is_empty() => tensor.floats.iter().map(|&v| v.into()).collect(),
            element::DOUBLE if raw.is_empty() => tensor.doubles.clone(),
            element::INT64 if raw.is_empty() => tensor.int64s.iter().map(|&v| v as f64).collect(),
            _ if raw.is_empty() => tensor.int32s.iter().map(|&v| v.into()).collect(),
            element::FLOAT16 => words(&raw, |word| f16::from_le_bytes(word).into()),
            element::BFLOAT16 => words(&raw, |word| bf16::from_le_bytes(word).into()),
            element::FLOAT => words(&raw, |word| f32::from_le_bytes(word).into()),
            element::DOUBLE => words(&raw, f64::from_le_bytes),
            element::INT64 => words(&raw, |word| i64::from_le_bytes(word) as f64),
            element::INT32 => words(&raw, |word| i32::from_le_bytes(word).into()),
            _ => words(&raw, |[byte]| byte.into()),
        };
        Value::from_vec(&shape, entries, kind)
    }

    fn read_external(&mut self, tensor: &proto::Tensor, len: usize) -> Result<Vec<u8>> {
        let field = |key: &str| tensor.external.iter().find(|e| e.key == key).map(|e| &e.value[..]);
        let location = field("location").unwrap_or_default();
        let place = format!("external data {location:?}");
        let Some(model) = self.model else { refuse!("{place} cannot be used here") };
        let folder = folder_of(model).canonicalize().at(&place)?;
        let path = folder.join(location).canonicalize().at(&place)?;
        if !path.starts_with(&folder) || !path.is_file() {
            refuse!("{place} is not a file inside the model's folder");
        }
        let offset = field("offset").unwrap_or("0").parse().at(&place)?;
        let (mut file, mut bytes) = (std::fs::File::open(&path).at(&place)?, Vec::new());
        file.seek(SeekFrom::Start(offset)).at(&place)?;
        if file.take(len as u64).read_to_end(&mut bytes).at(&place)? < len {
            refuse!("{place} is cut short");
        }
        if !self.opened.contains(&path) {
            self.opened.push(path);
        }
        Ok(bytes)
    }
}
