//! Linear maps, in the two forms that every ONNX layer is lowered to.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use ndarray::{Array2, Axis};

use super::diagonals::Diagonals;
use super::slices::Slices;
use crate::kernel::Padded;
use crate::rounding::{Interval, greatest, up};
use crate::threat::Norm;

/// Lists of varying length, stored end to end.
#[derive(Clone, Debug)]
pub(crate) struct Lists<T> {
    ends: Vec<usize>,
    pub items: Vec<T>,
}

impl<T> Lists<T> {
    pub fn len(&self) -> usize {
        self.ends.len() - 1
    }

    /// The places of one list among the items.
    #[inline(always)]
    pub fn span(&self, list: usize) -> Range<usize> {
        self.ends[list]..self.ends[list + 1]
    }

    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.ends.windows(2).map(|ends| ends[0]..ends[1])
    }

    #[inline(always)]
    pub fn get(&self, list: usize) -> &[T] {
        &self.items[self.span(list)]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[T]> {
        self.spans().map(|span| &self.items[span])
    }

    pub fn longest(&self) -> usize {
        self.iter().map(<[T]>::len).max().unwrap_or(0)
    }
}

impl<T, L: IntoIterator<Item = T>> FromIterator<L> for Lists<T> {
    fn from_iter<I: IntoIterator<Item = L>>(lists: I) -> Self {
        let (mut ends, mut items) = (vec![0], Vec::new());
        for list in lists {
            items.extend(list);
            ends.push(items.len());
        }
        Self { ends, items }
    }
}

/// Consecutive inputs that fill consecutive places of a patch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub input: usize,
    pub place: usize,
    pub len: usize,
}

/// A convolution with stride 1 that does the work of a strided one. Its input has a channel for
/// each original channel and each remainder of a coordinate by the stride.
#[derive(Clone, Debug)]
pub(crate) struct Stencil {
    /// The size of a torus on which no window wraps around.
    pub torus: Vec<usize>,
    /// For each place of a patch, its input channel and its offset along each axis.
    pub places: Vec<(usize, Vec<usize>)>,
}

/// One matrix applied to several patches of the input: a convolution, or with a single patch a
/// dense layer. Output `position · channels + channel` is row `channel` times patch `position`.
#[derive(Clone, Debug)]
pub(crate) struct Patches {
    /// Channels by places.
    pub weights: Array2<f64>,
    /// How each patch is filled. Places that no run covers are padding.
    pub runs: Arc<Lists<Run>>,
    /// For a convolution, how it slides.
    pub stencil: Option<Arc<Stencil>>,
    double: [OnceLock<Padded<f64>>; 2],
    single: [OnceLock<Padded<f32>>; 2],
}

/// Which index of a weight matrix selects a row of its padded copy.
#[derive(Clone, Copy)]
pub(crate) enum By {
    Channel,
    Place,
}

impl Patches {
    fn new(weights: Array2<f64>, runs: Arc<Lists<Run>>, stencil: Option<Arc<Stencil>>) -> Self {
        Self { weights, runs, stencil, double: Default::default(), single: Default::default() }
    }

    pub fn channels(&self) -> usize {
        self.weights.nrows()
    }

    pub fn places(&self) -> usize {
        self.weights.ncols()
    }

    pub fn double(&self, by: By) -> &Padded<f64> {
        self.double[by as usize].get_or_init(|| Padded::new(self.view(by)))
    }

    pub fn single(&self, by: By) -> &Padded<f32> {
        self.single[by as usize].get_or_init(|| Padded::new(self.view(by)))
    }

    /// For each position, `measure` of the weights at the places that are not padding. Most
    /// positions share theirs.
    pub fn at_each_position(&self, measure: impl Fn(Array2<f64>) -> Rc<[f64]>) -> Vec<Rc<[f64]>> {
        let mut known = HashMap::new();
        let each = self.runs.iter().map(|runs| {
            let spans: Vec<_> = runs.iter().map(|run| run.place..run.place + run.len).collect();
            let found = known.entry(spans).or_insert_with_key(|spans| {
                let places: Vec<_> = spans.iter().cloned().flatten().collect();
                let weight = |(channel, i): (usize, usize)| self.weights[[channel, places[i]]];
                measure(Array2::from_shape_fn((self.channels(), places.len()), weight))
            });
            Rc::clone(found)
        });
        each.collect()
    }

    fn view(&self, by: By) -> ndarray::ArrayView2<'_, f64> {
        match by {
            By::Channel => self.weights.view(),
            By::Place => self.weights.t(),
        }
    }
}

/// How a linear map is stored.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant)] // a model has one for each layer
pub(crate) enum Form {
    Patches(Patches),
    /// For each output, its inputs and their weights. No input occurs twice in one list.
    Sparse(Lists<(u32, f64)>),
}

/// A linear map whose stored weights may differ slightly from the model's real ones.
#[derive(Clone, Debug)]
pub(crate) struct Linear {
    pub form: Form,
    /// Each real weight lies within this fraction of the stored one. It is zero unless weights
    /// were computed, as when a batch normalisation is folded into a convolution.
    pub error: f64,
    fan_in: usize,
    slices: OnceLock<Slices>,
    diagonals: OnceLock<Diagonals>,
}

impl Linear {
    pub fn exact(form: Form) -> Self {
        let fan_in = match &form {
            Form::Patches(patches) => patches.places(),
            Form::Sparse(rows) => rows.longest(),
        };
        Self { form, error: 0.0, fan_in, slices: OnceLock::new(), diagonals: OnceLock::new() }
    }

    /// Those of its own sparse `rows`.
    pub fn diagonals(&self, rows: &Lists<(u32, f64)>) -> &Diagonals {
        self.diagonals.get_or_init(|| Diagonals::of(rows))
    }

    pub fn slices(&self) -> &Slices {
        self.slices.get_or_init(|| Slices::of(self))
    }

    /// `weights` applied to `count` patches, of which `source(patch, place)` fills each place.
    pub fn patches(
        weights: Array2<f64>,
        count: usize,
        stencil: Option<Stencil>,
        source: impl Fn(usize, usize) -> Option<usize>,
    ) -> Self {
        let runs = (0..count).map(|patch| {
            let mut runs: Vec<Run> = Vec::new();
            for place in 0..weights.ncols() {
                let Some(input) = source(patch, place) else { continue };
                match runs.last_mut() {
                    Some(run) if (run.input + run.len, run.place + run.len) == (input, place) => {
                        run.len += 1
                    }
                    _ => runs.push(Run { input, place, len: 1 }),
                }
            }
            runs
        });
        let runs = Arc::new(runs.collect());
        Self::exact(Form::Patches(Patches::new(weights, runs, stencil.map(Arc::new))))
    }

    /// Output i copies input `sources[i]`, or is zero where there is none.
    pub fn gather(sources: impl Iterator<Item = Option<u32>>) -> Self {
        Self::exact(Form::Sparse(sources.map(|source| source.map(|unit| (unit, 1.0))).collect()))
    }

    pub fn outputs(&self) -> usize {
        match &self.form {
            Form::Patches(patches) => patches.runs.len() * patches.channels(),
            Form::Sparse(rows) => rows.len(),
        }
    }

    pub fn is_convolution(&self) -> bool {
        matches!(&self.form, Form::Patches(patches) if patches.stencil.is_some())
    }

    /// The largest number of terms in one output.
    pub fn fan_in(&self) -> usize {
        self.fan_in
    }

    /// Calls `visit` with each input of `output` and its stored weight.
    #[inline(always)]
    pub fn visit_row(&self, output: usize, mut visit: impl FnMut(usize, f64)) {
        match &self.form {
            Form::Patches(patches) => {
                let row = patches.weights.row(output % patches.channels());
                for run in patches.runs.get(output / patches.channels()) {
                    (0..run.len).for_each(|i| visit(run.input + i, row[run.place + i]));
                }
            }
            Form::Sparse(rows) => rows.get(output).iter().for_each(|&(i, w)| visit(i as usize, w)),
        }
    }

    /// At least the `norm` of each row of the real map.
    pub fn row_norms(&self, norm: Norm) -> Vec<f64> {
        let length = |row: &[f64]| up::mul(norm.above(row), up::add(1.0, self.error));
        match &self.form {
            Form::Patches(patches) => {
                let each = patches.at_each_position(|weights| {
                    weights.outer_iter().map(|row| length(&row.to_vec())).collect()
                });
                each.iter().flat_map(|lengths| lengths.iter()).copied().collect()
            }
            Form::Sparse(rows) => {
                let weights =
                    |row: &[(u32, f64)]| row.iter().map(|entry| entry.1).collect::<Vec<_>>();
                rows.iter().map(|row| length(&weights(row))).collect()
            }
        }
    }

    /// Every stored weight.
    pub fn weights(&self) -> Box<dyn Iterator<Item = f64> + '_> {
        match &self.form {
            Form::Patches(patches) => Box::new(patches.weights.iter().copied()),
            Form::Sparse(rows) => Box::new(rows.items.iter().map(|entry| entry.1)),
        }
    }

    /// This map with each output multiplied by its factor, unless outputs that share their
    /// weights have different factors.
    pub fn scaled(&self, factors: &[Interval]) -> Option<Self> {
        let mut error = 0.0;
        let mut scale = |weight: f64, factor: Interval| {
            let product = factor * weight;
            if product.lo != product.hi {
                error = greatest(error, up::div(product.radius(), product.middle().abs()));
            }
            product.middle()
        };
        let form = match &self.form {
            Form::Patches(patches) => {
                let shared = &factors[..patches.channels()];
                if factors.chunks(shared.len()).any(|position| position != shared) {
                    return None;
                }
                let mut weights = patches.weights.clone();
                for (mut row, &factor) in weights.axis_iter_mut(Axis(0)).zip(shared) {
                    row.mapv_inplace(|weight| scale(weight, factor));
                }
                Form::Patches(Patches::new(weights, patches.runs.clone(), patches.stencil.clone()))
            }
            Form::Sparse(rows) => {
                let scaled = rows.iter().zip(factors).map(|(row, &factor)| {
                    row.iter().map(|&(i, weight)| (i, scale(weight, factor))).collect::<Vec<_>>()
                });
                Form::Sparse(scaled.collect())
            }
        };
        let error = up::add(up::add(error, self.error), up::mul(error, self.error));
        Some(Self { error, ..Self::exact(form) })
    }
}
