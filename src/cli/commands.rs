//! From arguments to library calls and files.

use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use riskbound::analysis::{DistanceSettings, WeightedSet, distance};
use riskbound::data::{ReadOptions, is_archive, read_box, read_weights};
use riskbound::files::{Source, check_outputs};
use riskbound::{Analysis, Dataset, Error, Loss, Model, Report, Result, Settings};

use crate::arguments::{
    Analyse, Balls, Command, Distance, DomainChoice, LossChoice, ModelFile, Outputs, Reading,
};
use crate::progress::{Bar, catch_interrupts};

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Report(given) => {
            analyse(&given.analyse, &given.balls, |analysis| analysis.report())
        }
        Command::Wasserstein(given) => {
            analyse(&given.analyse, &given.balls, |analysis| analysis.wasserstein())
        }
        Command::Risk(given) => analyse(&given, &Balls::default(), |analysis| analysis.risk()),
        Command::Bound(given) => analyse(&given, &Balls::default(), |analysis| analysis.bound()),
        Command::Distance(given) => measure_distance(&given),
        Command::Train(given) => given.run(),
        Command::Inspect { model, outputs } => {
            let model = model.load()?;
            outputs.check(&[], model.sources(), &[])?;
            outputs.write(&Report::of_model(&model))
        }
    }
}

impl ModelFile {
    fn load(&self) -> Result<Model> {
        let model = Model::load(&self.model)?;
        match (&self.mean[..], &self.std[..]) {
            ([], []) => Ok(model),
            (mean, []) => model.normalised(mean, &[1.0]),
            ([], std) => model.normalised(&[0.0], std),
            (mean, std) => model.normalised(mean, std),
        }
    }
}

impl Reading {
    pub fn read(
        &self,
        path: &Path,
        labels: &Option<PathBuf>,
        features: Option<usize>,
    ) -> Result<Dataset> {
        let (label_column, first_index) =
            (self.label_column.clone(), self.first_index.map(usize::from));
        Dataset::read(
            path,
            &ReadOptions {
                labels: labels.clone(),
                label_column,
                scale: self.scale,
                features,
                first_index,
            },
        )
    }
}

impl Outputs {
    fn json_file(&self) -> Option<&Path> {
        self.json.as_deref().filter(|path| *path != Path::new("-"))
    }

    /// Checks these outputs and `more` against the files that were read and those still `unread`.
    fn check(
        &self,
        more: &[&Option<PathBuf>],
        read: &[Source],
        unread: &[&Option<PathBuf>],
    ) -> Result<()> {
        let outputs = [self.json_file(), self.html.as_deref()]
            .into_iter()
            .chain(more.iter().map(|path| path.as_deref()));
        let inputs = read
            .iter()
            .map(|source| &*source.path)
            .chain(unread.iter().filter_map(|path| path.as_deref()));
        check_outputs(outputs.flatten(), inputs)
    }

    fn write(&self, report: &Report) -> Result<()> {
        self.json_file().map(|path| report.write_json(path)).transpose()?;
        self.html.as_ref().map(|path| report.write_html(path)).transpose()?;
        let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
        let only_json = self.json.is_some() && self.json_file().is_none();
        let printed = if only_json { report.to_json(&mut out) } else { write!(out, "{report}") };
        match printed.and_then(|()| out.flush()) {
            Err(source) if source.kind() != ErrorKind::BrokenPipe => {
                Err(Error::Write { path: "standard output".into(), source })
            }
            _ => Ok(()),
        }
    }
}

fn settings(given: &Analyse, balls: &Balls, model: &Model) -> Result<Settings> {
    let mut settings = Settings::new(given.norm, &given.eps[..]);
    settings.domain = match &given.domain {
        Some(DomainChoice::Given(domain)) => Some(domain.clone()),
        Some(DomainChoice::File(path)) => Some(read_box(path, model)?),
        None => None,
    };
    if !balls.order.is_empty() {
        settings.orders.clone_from(&balls.order);
    }
    settings.label_cost = balls.label_cost;
    settings.loss = match given.loss {
        LossChoice::ZeroOne => Loss::ZeroOne,
        LossChoice::Ramp => Loss::Ramp { gamma: given.gamma },
        LossChoice::Hinge => Loss::Hinge,
        LossChoice::CrossEntropy => Loss::CrossEntropy,
    };
    (settings.gamma, settings.delta) = (given.gamma, given.delta);
    (settings.rows, settings.seed) = (given.reading.rows(), given.reading.seed);
    (settings.effort, settings.budget, settings.side) = (given.effort, given.budget, given.side);
    settings.classes.clone_from(&given.classes);
    settings.keep_witnesses = given.witnesses.is_some() || balls.distribution.is_some();
    Ok(settings)
}

fn analyse(given: &Analyse, balls: &Balls, compute: fn(&Analysis) -> Result<Report>) -> Result<()> {
    if balls.distribution.is_some() && given.eps.len() * balls.order.len() != 1 {
        return Err(Error::Input("--distribution needs one --eps and one --order".into()));
    }
    let start = Instant::now();
    catch_interrupts()?;
    let model = given.model.load()?;
    let domain =
        if let Some(DomainChoice::File(path)) = &given.domain { Some(path.clone()) } else { None };
    let inputs = [
        &Some(given.data.clone()),
        &given.labels,
        &given.train_data,
        &given.train_labels,
        &given.candidates,
        &given.resume,
        &domain,
    ];
    given.outputs.check(&[&given.witnesses, &balls.distribution], model.sources(), &inputs)?;

    let read = |path, labels| given.reading.read(path, labels, Some(model.features()));
    let data = read(&given.data, &given.labels)?;
    let training =
        given.train_data.as_ref().map(|path| read(path, &given.train_labels)).transpose()?;
    let report = {
        let bar = Bar::new();
        let mut analysis = Analysis::new(&model, &data, settings(given, balls, &model)?)?
            .with_progress(&bar)
            .started_at(start);
        if let Some(training) = &training {
            analysis = analysis.with_training(training)?;
        }
        if let Some(path) = &given.candidates {
            analysis = analysis.with_candidates(path)?;
        }
        if let Some(path) = &given.resume {
            analysis = analysis.resuming(path)?;
        }
        compute(&analysis)?
    };
    given.witnesses.as_ref().map(|path| report.evidence.write_witnesses(path)).transpose()?;
    balls
        .distribution
        .as_ref()
        .map(|path| report.evidence.write_distribution(0, path))
        .transpose()?;
    // Freeing a million profiles one by one, just before the process ends, is a waste.
    given.outputs.write(&std::mem::ManuallyDrop::new(report))
}

fn measure_distance(given: &Distance) -> Result<()> {
    let (reading, files) = (&given.reading, [&given.a, &given.b].map(|path| Some(path.clone())));
    let inputs = [
        &files[0],
        &files[1],
        &given.labels_a,
        &given.labels_b,
        &given.weights_a,
        &given.weights_b,
    ];
    given.outputs.check(&[&given.plan], &[], &inputs)?;
    let read = |features| {
        let (a, b) = rayon::join(
            || reading.read(&given.a, &given.labels_a, features),
            || reading.read(&given.b, &given.labels_b, features),
        );
        Ok::<_, Error>([a?, b?])
    };
    let mut data = read(None)?;
    // LIBSVM files leave out trailing zeros, so one may seem narrower than the other.
    if let (&[a], &[b]) = (data[0].shape(), data[1].shape())
        && a != b
    {
        data = read(Some(a.max(b)))?;
    }
    let weights = |file: &Option<PathBuf>, data: &Path| match file {
        Some(file) => match read_weights(file)? {
            None => {
                Err(Error::Input(format!("{}: it has no array named \"weight\"", file.display())))
            }
            found => Ok(found),
        },
        None if is_archive(data) => read_weights(data),
        None => Ok(None),
    };
    let weights = [weights(&given.weights_a, &given.a)?, weights(&given.weights_b, &given.b)?];
    let sets = [0, 1].map(|i| WeightedSet { data: &data[i], weights: weights[i].as_deref() });
    let Distance { norm, order, label_cost, .. } = *given;
    let report = distance(
        sets,
        DistanceSettings { norm, order, label_cost, rows: reading.rows(), seed: reading.seed },
    )?;
    given.plan.as_ref().map(|path| report.evidence.write_plan(path)).transpose()?;
    given.outputs.write(&report)
}
