//! Progress on standard error, and Ctrl-C. The bar stays hidden unless that is a terminal.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{Bracket, Error, Progress, Result};

pub static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on Ctrl-C ends the analysis early, and a second one ends the process.
pub fn catch_interrupts() -> Result<()> {
    let caught = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(super::status::INTERRUPTED.into());
        }
        say("Stopping, with the brackets so far. Press Ctrl-C again to quit without them.");
    });
    caught.map_err(|cause| Error::Internal(format!("cannot catch Ctrl-C: {cause}")))
}

/// A line on standard error. If that is closed, the run is still worth finishing.
pub fn say(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub struct Bar<'a> {
    bar: ProgressBar,
    stop: &'a AtomicBool,
}

impl<'a> Bar<'a> {
    pub fn new(stop: &'a AtomicBool) -> Self {
        let style = ProgressStyle::with_template("{msg:28} {wide_bar} {pos}/{len}, {eta} left");
        let bar = ProgressBar::new(0).with_style(style.expect("the template is valid"));
        Self { bar: bar.with_finish(ProgressFinish::AndClear), stop }
    }
}

impl Progress for Bar<'_> {
    fn begin(&self, stage: &str, total: usize) {
        self.bar.reset();
        self.bar.set_length(total as u64);
        self.bar.set_message(stage.to_owned());
    }

    fn advance(&self, steps: usize) {
        self.bar.inc(steps as u64);
    }

    fn narrowed(&self, seconds: f64, risk: &str, bracket: Bracket) {
        self.bar.suspend(|| say(format_args!("{seconds:7.1} s  {risk:9}  {bracket}")));
    }

    fn interrupted(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}
