//! The statements. Each is one file with a `statement` function, named in its folder's `mod.rs`.

use crate::Entry;

/// The statements of these modules, in this order.
macro_rules! listed {
    ($($module:ident),* $(,)?) => {
        vec![$(Box::new($module::statement())),*]
    };
}

pub(crate) mod own;
mod staib;
pub(crate) mod tu;

/// Every statement: those of Staib and Jegelka, those of Tu, Zhang and Tao, and riskbound's own.
pub fn catalogue() -> Vec<Box<dyn Entry>> {
    [staib::entries(), tu::entries(), own::entries()].into_iter().flatten().collect()
}
