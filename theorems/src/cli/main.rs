//! The `theorems` command.

mod arguments;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator};
use riskbound::cli::{Memory, exit_status, print};
use riskbound::data::{ReadOptions, Rows};
use riskbound::files::{check_outputs, write_atomically};
use riskbound::{Dataset, Error, Loss, Model, Result, Settings};
use theorems::{Options, Results, audit, catalogue};

use arguments::{Cli, Command, Common, LossChoice, Own, Search};

/// Most checks spend much of their time on small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Cli { command, search, common } = Cli::parse();
    let results = match command {
        Some(Command::Model(own)) => check_model(&own, &common),
        None => check_catalogue(&search, &common),
    };
    match results.and_then(|results| common.write(&results).map(|()| results.expected)) {
        Ok(expected) => ExitCode::from(u8::from(!expected)),
        Err(error) => exit_status(&error).into(),
    }
}

fn check_catalogue(search: &Search, common: &Common) -> Result<Results> {
    common.check([])?;
    let (mut entries, filter) = (catalogue(), search.filter.as_deref().unwrap_or_default());
    let exact = entries.iter().any(|entry| entry.about().name == filter);
    entries.retain(|entry| {
        entry.about().name == filter || (!exact && entry.about().name.contains(filter))
    });
    let options = Options { cases: search.cases, seed: common.seed, replay: search.replay };
    let findings = match (&entries[..], search.variant.is_some() || search.replay.is_some()) {
        ([], _) => return Err(Error::Input(format!("no statement's name contains {filter:?}"))),
        ([entry], true) => vec![entry.run_one(search.variant.as_deref(), options)?],
        (several, true) => {
            let count = several.len();
            return Err(Error::Input(format!(
                "--variant and --replay need one statement, and {filter:?} matches {count}"
            )));
        }
        (all, false) => {
            let bar = ProgressBar::new(all.len() as u64).with_finish(ProgressFinish::AndClear);
            all.iter().progress_with(bar).map(|entry| entry.run(options)).collect()
        }
    };
    let subject = match search.replay {
        Some(seed) => format!("The case {seed}"),
        None => format!("Cases for each statement: {}", search.cases),
    };
    Ok(Results::new(subject, common.seed, findings))
}

fn check_model(own: &Own, common: &Common) -> Result<Results> {
    let model = Model::load(&own.model)?;
    let options = ReadOptions {
        labels: own.labels.clone(),
        features: Some(model.features()),
        ..ReadOptions::default()
    };
    let data = Dataset::read(&own.data, &options)?;
    let files = model.sources().iter().chain(data.sources()).map(|source| &*source.path);
    common.check(files.chain(own.domain.file()))?;
    let mut settings = Settings::new(own.norm, [own.eps]);
    settings.domain = own.domain.read(Some(&model), &data, &Memory::default())?;
    settings.loss = match own.loss {
        LossChoice::Ramp => Loss::Ramp { gamma: own.gamma },
        LossChoice::Hinge => Loss::Hinge,
        LossChoice::CrossEntropy => Loss::CrossEntropy,
    };
    settings.rows = own.sample.map_or(Rows::All, Rows::Sample);
    (settings.gamma, settings.effort, settings.seed) = (own.gamma, own.effort, common.seed);
    audit(&model, &data, settings)
}

impl Common {
    fn json_file(&self) -> Option<&Path> {
        self.json.as_deref().filter(|path| *path != Path::new("-"))
    }

    fn check<'a>(&'a self, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        check_outputs([self.json_file(), self.html.as_deref()].into_iter().flatten(), inputs)
    }

    fn write(&self, results: &Results) -> Result<()> {
        let json = serde_json::to_string(results)
            .map_err(|cause| Error::Internal(cause.to_string()))?
            + "\n";
        let save = |path: &Path, text: &str| {
            write_atomically(path, |file| file.write_all(text.as_bytes()))
        };
        self.json_file().map(|path| save(path, &json)).transpose()?;
        self.html.as_deref().map(|path| save(path, &results.to_html()?)).transpose()?;
        let text = match self.json.is_some() && self.json_file().is_none() {
            true => json,
            false if self.details || results.findings.len() == 1 => format!("{results:#}"),
            false => results.to_string(),
        };
        print(|out| out.write_all(text.as_bytes()))
    }
}
