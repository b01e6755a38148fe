//! The statements. Each is one file with a `statement` function, and one name in a list.

use crate::Entry;

/// Declares the modules of some entries, and a function `entries` that lists them in this order.
macro_rules! entries {
    ($($module:ident),* $(,)?) => {
        $(pub(crate) mod $module;)*

        pub(super) fn entries() -> Vec<Box<dyn crate::Entry>> {
            vec![$(Box::new($module::statement())),*]
        }
    };
}

pub(crate) mod own;
mod staib;
pub(crate) mod tu;

/// Every statement: those of Staib and Jegelka, those of Tu, Zhang and Tao, and riskbound's own.
pub fn catalogue() -> Vec<Box<dyn Entry>> {
    [staib::entries(), tu::entries(), own::entries()].into_iter().flatten().collect()
}
