//! How much work is done, and on which end of the bracket.

use serde::{Deserialize, Serialize};

use crate::attack::Plan;
use crate::certify::ALLOWANCE;

/// A fixed amount of work. The same effort and seed give the same result on any number of threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// Linear relaxations and a short attack.
    Fast,
    /// Optimised relaxations, a short branch and bound, a longer attack, and finer radii.
    #[default]
    Standard,
    /// Thirty times the branch and bound, many more restarts, and finer radii still.
    Thorough,
}

/// The ends of the bracket that are worked on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// Attack only.
    Lower,
    /// Certify only.
    Upper,
    /// Attack and certify.
    #[default]
    Both,
}

/// The attack that comes before the costly certificate, to spare it the easy errors.
pub(super) const QUICK_ATTACK: Plan =
    Plan { rounds: &[(9, 1), (2, 3)], restarts: 0, blind_passes: 0 };

/// In a large network, a few steps toward the nearest class come even before that.
pub(super) const FIRST_SHOT: Plan = Plan { rounds: &[(1, 4)], restarts: 0, blind_passes: 0 };

impl Effort {
    /// Picks this effort's entry.
    pub(super) fn pick<T: Copy>(self, fast_standard_thorough: [T; 3]) -> T {
        fast_standard_thorough[self as usize]
    }

    /// The attack that tries to undercut an error already found.
    pub(super) fn closer_attack(self) -> Plan {
        Plan { rounds: &[(9, 2), (2, 6)], restarts: self.pick([0, 0, 4]), blind_passes: 1 }
    }

    /// The search for a low margin, which is shorter if any error is low enough.
    pub(super) fn descent(self, errors_suffice: bool) -> Plan {
        let standard = if errors_suffice {
            QUICK_ATTACK
        } else {
            Plan { restarts: 1, ..self.closer_attack() }
        };
        self.pick([QUICK_ATTACK, standard, self.attack()])
    }

    /// The work of a search for a verdict, in a model where one pass takes `pass_cost`.
    pub(crate) fn work(self, pass_cost: f64) -> f64 {
        self.pick([0.0, 2500.0, 75_000.0]) * pass_cost.max(1e4)
    }

    /// The multiplications for the ranges at one of the many radii that a Wasserstein risk or λ⁺
    /// tries.
    pub(super) fn allowance(self) -> f64 {
        self.pick([2e9, 6e9, ALLOWANCE])
    }

    /// The rounds in which a network's Wasserstein risk is narrowed.
    pub(crate) fn rounds(self) -> usize {
        self.pick([3, 6, 12])
    }

    /// The attack on what the certificates leave open.
    pub(super) fn attack(self) -> Plan {
        self.pick([
            Plan { rounds: &[(9, 2), (3, 4), (1, 8)], restarts: 0, blind_passes: 0 },
            Plan { rounds: &[(9, 3), (3, 5), (1, 12)], restarts: 6, blind_passes: 1 },
            Plan { rounds: &[(9, 6), (4, 12), (1, 40)], restarts: 30, blind_passes: 4 },
        ])
    }
}
