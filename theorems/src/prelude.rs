//! What a statement usually needs: `use theorems::prelude::*;`.

pub use itertools::Itertools;
pub use proptest::prelude::{Just, Strategy, any};
pub use riskbound::Result;
pub use riskbound::numerics::dual::Ball;
pub use riskbound::numerics::lambda::LABEL_COST;

pub use crate::cases::finite::{self, FIXED, Finite, Space, State};
pub use crate::cases::numbers::{self, order_name, up_to, within};
pub use crate::cases::scene::{self, Scene};
pub use crate::cases::study::{self, FAST_RATE, Family, NO_ADVERSARY, Study};
pub use crate::cases::toy::{self, Toy};
pub use crate::oracles::{enumeration, losses, norms, programs};
pub use crate::{About, Entry, Options, Statement, Trial, Variant};
