//! `riskbound train`: its arguments, and from them to a recipe and files.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::Memory;
use super::arguments::{Labelling, Reading};
use super::progress::{Bar, INTERRUPTED};
use super::values::{DomainOption, number};
use crate::files::check_outputs;
use crate::train::{
    Architecture, Device, ETAS, Exponent, Learner, Method, NetworkRecipe, Optimiser, Precision,
    Recipe, STEPS, Schedule, SvmMethod, SvmRecipe, Training,
};
use crate::{Dataset, Error, Model, Result};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum MethodChoice {
    /// A network, with no adversary
    Erm,
    /// A network, against one steepest step
    Fgsm,
    /// A network, against several steps
    Ifgsm,
    /// The same from a random start
    Pgd,
    /// A network, against an adversary that pays γ‖δ‖₂²
    Wrm,
    /// A network, against one step within a Wasserstein ball (Staib and Jegelka)
    Fdro,
    /// The same with Frank–Wolfe steps
    Fwdro,
    /// A network, with the penalty η·λ⁺·ε (Tu, Zhang and Tao)
    Tu,
    /// A network to certify in ℓ∞, on interval bounds
    Ibp,
    /// The same, mixed with the logits under PGD
    MtlIbp,
    /// A network to certify in ℓ2, on a Lipschitz bound
    Lipschitz,
    /// A linear SVM
    Svm,
    /// A linear SVM, against the worst point within ε
    RobustSvm,
    /// A linear SVM, against the worst distribution within ε in W₁
    WassersteinSvm,
    /// A linear SVM, with the penalty η·λ⁺·ε
    TuSvm,
}

#[derive(Clone, Copy, ValueEnum)]
enum OptimiserChoice {
    Adam,
    Sgd,
}

#[derive(Args)]
pub struct Train {
    /// The examples: NPZ (x and y), NPY, IDX, CSV, Parquet, LIBSVM, CIFAR, or a folder with a
    /// folder of images for each class
    data: PathBuf,
    /// What to train, and against what
    #[arg(long)]
    method: MethodChoice,
    /// The ONNX file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Fine-tune the network of this ONNX file
    #[arg(long, value_name = "FILE", conflicts_with = "arch")]
    init: Option<PathBuf>,
    /// Where a network is trained
    #[arg(long, default_value = "auto", value_name = "auto|cpu|cuda[:N]")]
    device: Device,

    /// The norm that measures a perturbation: inf, 2, 1, or for a network any q from 1
    #[arg(long, value_name = "Q", requires = "eps", help_heading = "Threat")]
    norm: Option<Exponent>,
    /// The radius, in the units of the data. erm, wrm and svm need none, and use it only to validate
    #[arg(long, value_name = "E", requires = "norm", value_parser = number, allow_negative_numbers = true, help_heading = "Threat")]
    eps: Option<f64>,
    #[command(flatten)]
    domain: DomainOption,

    #[command(flatten)]
    tuning: Tuning,

    #[command(flatten)]
    labelling: Labelling,
    /// Hold out this part of each class, and measure on it [default: 0.2 to choose η, else 0]
    #[arg(long, value_name = "SHARE", value_parser = number, help_heading = "Data")]
    validation: Option<f64>,
    #[command(flatten)]
    reading: Reading,

    /// Keep a CSV file with a row for each epoch, or for each plane of an SVM
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    metrics: Option<PathBuf>,
    /// Write the recipe and the measurements as JSON. With `-`, print only the JSON
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    json: Option<PathBuf>,
    /// Where fdro and fwdro write each example's budget [default: OUT as .budgets.npz]
    #[arg(long, value_name = "FILE.npz", help_heading = "Output")]
    budgets: Option<PathBuf>,
    /// Where a network's state is kept. The same command goes on from it [default: OUT as
    /// .checkpoint.onnx, removed at the end]
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    checkpoint: Option<PathBuf>,
    /// Discard the checkpoint, and start from the beginning
    #[arg(long, help_heading = "Output")]
    restart: bool,
}

/// The options that only some methods take.
#[derive(Args, Clone)]
struct Tuning {
    /// The adversary's steps [default: 15, and 1 for mtl-ibp]
    #[arg(long, value_name = "N", help_heading = "Method")]
    steps: Option<usize>,
    /// ifgsm, pgd: the length of a step [default: 2.5ε/steps, and at most ε]
    #[arg(long, value_name = "A", value_parser = number, help_heading = "Method")]
    step_size: Option<f64>,
    /// fdro, fwdro: the order p of the Wasserstein ball, above 1 and up to inf [default: 2]
    #[arg(long, value_name = "P", help_heading = "Method")]
    order: Option<Exponent>,
    /// wrm: the price of a squared ℓ2 step, against one example's loss [default: 1]
    #[arg(long, value_parser = number, help_heading = "Method")]
    gamma: Option<f64>,
    /// tu, tu-svm: the values of η to try [default: 0,0.001,0.003,0.01,0.03,0.1]
    #[arg(long, value_name = "H[,H…]", value_delimiter = ',', value_parser = number, help_heading = "Method")]
    eta: Option<Vec<f64>>,
    /// ibp, mtl-ibp, lipschitz: train at this multiple of ε [default: 1.1]
    #[arg(long, value_name = "F", value_parser = number, help_heading = "Method")]
    inflation: Option<f64>,
    /// mtl-ibp: the share of the interval bound in the logits [default: 0.5]
    #[arg(long, value_name = "SHARE", value_parser = number, help_heading = "Method")]
    mix: Option<f64>,
    /// wasserstein-svm: the cost of changing a label [default: labels are fixed]
    #[arg(long, value_name = "K", value_parser = number, help_heading = "Method")]
    label_cost: Option<f64>,

    /// `paper`, `linear`, or hidden layers such as 256,128 or c32k5s2p2,max2,128, with :elu,
    /// :leaky-relu, :tanh or :sigmoid in place of ReLU [default: c32k5s2p2,c32k4s2p1,128 for images,
    /// else 128,128]
    #[arg(long, value_name = "LAYERS", help_heading = "Networks")]
    arch: Option<Architecture>,
    /// The passes over the data [default: 10, or enough for 2,000 steps]
    #[arg(long, value_name = "N", help_heading = "Networks")]
    epochs: Option<usize>,
    /// The most examples in a step [default: 128]
    #[arg(long, value_name = "N", help_heading = "Networks")]
    batch: Option<usize>,
    /// The rule for steps [default: adam]
    #[arg(long, alias = "optimizer", help_heading = "Networks")]
    optimiser: Option<OptimiserChoice>,
    /// The learning rate [default: 0.1 for sgd; for adam 0.003 on bounds, else 0.001]
    #[arg(long, value_name = "RATE", value_parser = number, help_heading = "Networks")]
    lr: Option<f64>,
    /// sgd: the part of the velocity that is kept [default: 0]
    #[arg(long, value_name = "M", value_parser = number, help_heading = "Networks")]
    momentum: Option<f64>,
    /// How the learning rate changes [default: cosine]
    #[arg(long, help_heading = "Networks")]
    schedule: Option<Schedule>,
    /// Shrink the weights by this times the learning rate in each step [default: 0]
    #[arg(long, value_name = "D", value_parser = number, help_heading = "Networks")]
    weight_decay: Option<f64>,
    /// The largest ℓ2 norm of a gradient [default: 10 on bounds, else none]
    #[arg(long, value_name = "NORM", value_parser = number, help_heading = "Networks")]
    clip: Option<f64>,
    /// The part of the run over which the radius rises from zero [default: 0.3 on bounds, else 0]
    #[arg(long, value_name = "SHARE", value_parser = number, help_heading = "Networks")]
    ramp: Option<f64>,
    /// The numbers of the adversary's gradients [default: auto]
    #[arg(long, help_heading = "Networks")]
    precision: Option<Precision>,

    /// ρ in the term ρ/2·‖w‖² [default: 0 where the objective has a price on ‖w‖, else 1/n]
    #[arg(long, value_name = "RHO", value_parser = number, help_heading = "Linear SVMs")]
    ridge: Option<f64>,
    /// The relative duality gap to reach [default: 1e-6]
    #[arg(long, value_name = "GAP", value_parser = number, help_heading = "Linear SVMs")]
    tolerance: Option<f64>,
    /// Whether the plane has a bias [default: true]
    #[arg(
        long,
        value_name = "true|false",
        hide_possible_values = true,
        help_heading = "Linear SVMs"
    )]
    intercept: Option<bool>,
}

impl Tuning {
    /// Takes the options that the method uses, and refuses any that is left.
    fn learner(mut self, choice: MethodChoice) -> Result<Learner> {
        let mut steps = |usual| self.steps.take().unwrap_or(usual);
        let mut order = || self.order.take().unwrap_or(Exponent::TWO);
        let mut etas = || self.eta.take().unwrap_or(ETAS.into());
        let mut inflation = || self.inflation.take().unwrap_or(1.1);
        let mut learner: Learner = match choice {
            MethodChoice::Erm => Method::Erm.into(),
            MethodChoice::Fgsm => Method::Fgsm.into(),
            MethodChoice::Ifgsm | MethodChoice::Pgd => {
                let (step_size, random_start) =
                    (self.step_size.take(), choice == MethodChoice::Pgd);
                Method::Ifgsm { steps: steps(STEPS), step_size, random_start }.into()
            }
            MethodChoice::Wrm => {
                Method::Wrm { gamma: self.gamma.take().unwrap_or(1.0), steps: steps(STEPS) }.into()
            }
            MethodChoice::Fdro => Method::Fdro { order: order() }.into(),
            MethodChoice::Fwdro => Method::Fwdro { order: order(), steps: steps(STEPS) }.into(),
            MethodChoice::Tu => Method::Tu { etas: etas() }.into(),
            MethodChoice::Ibp => Method::Ibp { inflation: inflation() }.into(),
            MethodChoice::MtlIbp => {
                let mix = self.mix.take().unwrap_or(0.5);
                Method::MtlIbp { inflation: inflation(), mix, steps: steps(1) }.into()
            }
            MethodChoice::Lipschitz => Method::Lipschitz { inflation: inflation() }.into(),
            MethodChoice::Svm => SvmMethod::Plain.into(),
            MethodChoice::RobustSvm => SvmMethod::Robust.into(),
            MethodChoice::WassersteinSvm => {
                SvmMethod::Wasserstein { label_cost: self.label_cost.take() }.into()
            }
            MethodChoice::TuSvm => SvmMethod::Tu { etas: etas() }.into(),
        };
        match &mut learner {
            Learner::Network(recipe) => self.take_for_network(recipe),
            Learner::Svm(recipe) => self.take_for_svm(recipe),
        }
        macro_rules! left {
            ($($option:ident)*) => { [$(self.$option.map(|_| stringify!($option))),*] };
        }
        let left = left!(steps step_size order gamma eta inflation mix label_cost arch epochs batch
            optimiser lr momentum schedule weight_decay clip ramp precision ridge tolerance intercept);
        match left.into_iter().flatten().next() {
            Some("momentum") => Err(Error::Input("--momentum is for --optimiser sgd".into())),
            Some(option) => Err(choice.does_not_take(&option.replace('_', "-"))),
            None => Ok(learner),
        }
    }

    fn take_for_network(&mut self, recipe: &mut NetworkRecipe) {
        if let Some(OptimiserChoice::Sgd) = self.optimiser.take() {
            recipe.optimiser = Optimiser::Sgd { momentum: self.momentum.take().unwrap_or(0.0) };
            recipe.learning_rate = 0.1;
        }
        (recipe.architecture, recipe.epochs) = (self.arch.take(), self.epochs.take());
        recipe.batch = self.batch.take().unwrap_or(recipe.batch);
        recipe.learning_rate = self.lr.take().unwrap_or(recipe.learning_rate);
        recipe.schedule = self.schedule.take().unwrap_or(recipe.schedule);
        recipe.weight_decay = self.weight_decay.take().unwrap_or(recipe.weight_decay);
        recipe.clip = self.clip.take().or(recipe.clip);
        recipe.ramp = self.ramp.take().unwrap_or(recipe.ramp);
        recipe.precision = self.precision.take().unwrap_or(recipe.precision);
    }

    fn take_for_svm(&mut self, recipe: &mut SvmRecipe) {
        recipe.ridge = self.ridge.take();
        recipe.tolerance = self.tolerance.take().unwrap_or(recipe.tolerance);
        recipe.intercept = self.intercept.take().unwrap_or(recipe.intercept);
    }
}

impl MethodChoice {
    fn error(self, complaint: &str) -> Error {
        let name = self.to_possible_value().expect("no method is hidden");
        Error::Input(format!("--method {} {complaint}", name.get_name()))
    }

    fn does_not_take(self, option: &str) -> Error {
        self.error(&format!("does not take --{option}"))
    }
}

impl Train {
    fn recipe(&self) -> Result<Recipe> {
        let needs_none =
            matches!(self.method, MethodChoice::Erm | MethodChoice::Wrm | MethodChoice::Svm);
        let threat = self.norm.zip(self.eps).or(needs_none.then_some((Exponent::TWO, 0.0)));
        let (norm, eps) = threat.ok_or_else(|| self.method.error("needs --norm and --eps"))?;
        let recipe = Recipe {
            rows: self.reading.rows(),
            validation: self.validation,
            classes: self.labelling.classes.clone(),
            seed: self.reading.seed,
            ..Recipe::new(self.tuning.clone().learner(self.method)?, norm, eps)
        };
        recipe.validate().map(|()| recipe)
    }

    /// The files that only some methods write: the checkpoint and the budgets.
    fn side_files(&self, learner: &Learner) -> Result<[Option<PathBuf>; 2]> {
        let method =
            if let Learner::Network(network) = learner { Some(&network.method) } else { None };
        if method.is_none() && matches!(self.device, Device::Cuda(_)) {
            return Err(self.method.error("runs on the CPU"));
        }
        let file = |name: &str, given: &Option<PathBuf>, extension, is_written: bool| match given {
            Some(_) if !is_written => Err(self.method.does_not_take(name)),
            _ => {
                Ok(is_written.then(|| given.clone().unwrap_or(self.out.with_extension(extension))))
            }
        };
        Ok([
            file("checkpoint", &self.checkpoint, "checkpoint.onnx", method.is_some())?,
            file(
                "budgets",
                &self.budgets,
                "budgets.npz",
                method.and_then(Method::order).is_some(),
            )?,
        ])
    }

    pub fn run(&self) -> Result<()> {
        let mut recipe = self.recipe()?;
        let [checkpoint, budgets] = self.side_files(&recipe.learner)?;
        let json = self.json.as_deref().filter(|path| *path != Path::new("-"));
        let start = self.init.as_ref().map(Model::load).transpose()?;
        let outputs = [
            Some(&*self.out),
            checkpoint.as_deref(),
            budgets.as_deref(),
            self.metrics.as_deref(),
            json,
        ];
        let labels = &self.labelling.labels;
        let inputs =
            [Some(&*self.data), labels.as_deref(), self.domain.file()].into_iter().flatten();
        let weights = start.iter().flat_map(Model::sources).map(|source| &*source.path);
        check_outputs(outputs.into_iter().flatten(), inputs.chain(weights))?;

        let options = self.reading.options(labels, start.as_ref().map(Model::features));
        let data = Dataset::read(&self.data, &options)?;
        recipe.domain = self.domain.read(start.as_ref(), &data, &Memory::default())?;
        let trained = {
            let bar = Bar::new(&INTERRUPTED);
            let training = match &self.init {
                Some(model) => Training::fine_tune(model, &data, recipe)?,
                None => Training::new(&data, recipe)?,
            };
            let mut training = training.on(self.device).with_progress(&bar);
            if let Some(path) = &self.metrics {
                training = training.with_metrics(path);
            }
            if let Some(path) = &checkpoint {
                if self.restart && path.exists() {
                    remove(path)?;
                }
                training = training.with_checkpoint(path);
                // A failure inside libtorch is a panic, which the library catches and reports.
                std::panic::set_hook(Box::new(|_| {}));
            }
            let trained = training.run();
            drop(std::panic::take_hook());
            trained?
        };

        trained.write_onnx(&self.out)?;
        budgets.iter().try_for_each(|path| trained.write_budgets(path))?;
        json.iter().try_for_each(|path| trained.write_json(path))?;
        checkpoint
            .iter()
            .filter(|_| self.checkpoint.is_none())
            .try_for_each(|path| remove(path))?;
        let summary = match self.json.is_some() && json.is_none() {
            true => serde_json::json!(trained).to_string(),
            false => format!("{trained}Wrote {}", self.out.display()),
        };
        // The model is safe in its file, whatever has become of standard output.
        writeln!(std::io::stdout(), "{summary}").ok();
        Ok(())
    }
}

fn remove(path: &Path) -> Result<()> {
    std::fs::remove_file(path).map_err(|source| Error::Write { path: path.into(), source })
}
