//! Just enough of an ONNX writer for one convolution.

use prost::encoding::{bytes, int64};
use riskbound::Model;

/// A protocol buffer, built field by field.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn bytes(mut self, tag: u32, content: impl Into<Vec<u8>>) -> Self {
        bytes::encode(tag, &content.into(), &mut self.0);
        self
    }

    fn child(self, tag: u32, child: Self) -> Self {
        self.bytes(tag, child.0)
    }

    fn numbers(mut self, tag: u32, numbers: &[usize]) -> Self {
        numbers.iter().for_each(|&number| int64::encode(tag, &(number as i64), &mut self.0));
        self
    }
}

fn new() -> Message {
    Message::default()
}

/// The model that applies a kernel of this shape to an input of that shape.
pub fn convolution(
    input: [usize; 4],
    kernel: [usize; 4],
    weights: &[f32],
    attributes: &[(&str, &[usize])],
) -> Model {
    let mut node = new().bytes(1, "x").bytes(1, "w").bytes(2, "y").bytes(4, "Conv");
    for &(name, values) in attributes {
        node = node
            .child(5, new().bytes(1, name).numbers(if name == "group" { 3 } else { 8 }, values));
    }
    let raw: Vec<_> = weights.iter().flat_map(|weight| weight.to_le_bytes()).collect();
    let stored = new().numbers(1, &kernel).numbers(2, &[1]).bytes(8, "w").bytes(9, raw);
    let shape = input.iter().fold(new(), |shape, &size| shape.child(1, new().numbers(1, &[size])));
    let x = new().bytes(1, "x").child(2, new().child(1, new().numbers(1, &[1]).child(2, shape)));
    let graph = new().child(1, node).child(5, stored).child(11, x).child(12, new().bytes(1, "y"));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, new().child(7, graph).child(8, new().numbers(2, &[17])).0).unwrap();
    Model::load(&file).unwrap()
}
