//! A progress bar on standard error. It stays hidden unless that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{msg:28} {wide_bar} {pos}/{len}, {eta} left");
        Self(
            ProgressBar::new(0)
                .with_style(style.expect("the template is valid"))
                .with_finish(ProgressFinish::AndClear),
        )
    }
}

impl riskbound::Progress for Bar {
    fn begin(&self, stage: &str, total: usize) {
        self.0.reset();
        self.0.set_length(total as u64);
        self.0.set_message(stage.to_owned());
    }

    fn advance(&self, steps: usize) {
        self.0.inc(steps as u64);
    }
}
