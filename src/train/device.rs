//! The choice of a device.

use std::str::FromStr;

use crate::error::{Error, Result, refuse};

/// Where a network is trained.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Device {
    /// The first CUDA device if there is one, and else the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The CUDA device with this number. It is an error if there is none.
    Cuda(usize),
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match (text, text.strip_prefix("cuda:").map(str::parse)) {
            ("auto", _) => Self::Auto,
            ("cpu", _) => Self::Cpu,
            ("cuda", _) => Self::Cuda(0),
            (_, Some(Ok(number))) => Self::Cuda(number),
            _ => refuse!("the device must be auto, cpu, cuda or cuda:N"),
        })
    }
}
