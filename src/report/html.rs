//! One self-contained page. The template escapes everything but our own plots.

use minijinja::context;
use minijinja::value::Serde;

use super::ladder::{Rung, ladder};
use super::page::render;
use super::picture::pictures;
use super::text::{TERMS, names};
use super::{BoundEntry, Chart, Figure, Report, Series, short};
use crate::bracket::Bracket;
use crate::error::Result;
use crate::numerics::magnitude::Magnitude;

fn point(value: impl Into<Magnitude>) -> Option<(f64, f64)> {
    let log10 = value.into().log10();
    Some((log10, log10))
}

fn range(bracket: Bracket) -> Option<(f64, f64)> {
    Some((bracket.lower.0.log10(), bracket.upper.0.log10()))
}

impl Report {
    /// The report as a page that needs no other file.
    pub fn to_html(&self) -> Result<String> {
        let mut radii: Vec<_> = self.pointwise.iter().map(|entry| entry.eps).collect();
        radii.sort_by(|a, b| b.total_cmp(a));
        radii.dedup();
        let model = self.model.as_ref();
        let run = self.run.iter().flat_map(|run| {
            run.data
                .iter()
                .chain(run.training.iter().flatten())
                .chain(&run.candidates)
                .chain(&run.resumed)
        });
        let files: Vec<_> = model.iter().flat_map(|model| &model.files).chain(run).collect();
        let assumptions = |printed: bool| {
            self.bounds
                .iter()
                .find(|entry| entry.as_printed == printed && entry.reason.is_none())
                .map(|entry| &entry.assumptions[..])
        };
        let page = context! {
            title => model.map_or("distance".into(), |model| names(&model.files)),
            version => &self.version[..],
            answer => self.answer().or(self.distance_sentence()),
            facts => Serde(self.facts()),
            notes => Serde(&self.notes),
            population => self.population_sentence(),
            risk_plot => Serde(self.risk_plot()?),
            pointwise => Serde(self.pointwise_table()),
            wasserstein => Serde(self.wasserstein_table()),
            history_plot => Serde(self.history_plot()?),
            dual_plots => Serde(self.dual_plots()?),
            eps => short(self.largest_eps()),
            bound_plot => Serde(self.bound_plot()?),
            corollary => Serde(self.corollary_table()),
            bounds => Serde(radii.iter().filter_map(|&eps| self.bound_table(eps)).collect::<Vec<_>>()),
            as_printed => assumptions(true),
            guarantee => assumptions(false),
            omissions => Serde(self.omissions()),
            lambda => self.lambda_sentence(),
            lambda_plot => Serde(self.lambda_plot()?),
            norm_plot => Serde(self.norm_plot()?),
            layers => Serde(model.and_then(|model| model.layer_table())),
            lipschitz => model.and_then(|model| model.lipschitz_sentence()),
            pictures => Serde(model.map(|model| pictures(&self.evidence, model)).transpose()?),
            run => Serde(&self.run),
            files => Serde(files),
        };
        render(include_str!("templates/report.html"), page)
    }

    fn risk_plot(&self) -> Result<Option<Figure>> {
        let (Some(first), Some(threat), true) =
            (self.pointwise.first(), &self.threat, self.largest_eps() > 0.0)
        else {
            return Ok(None);
        };
        let mut series: Vec<_> =
            self.bands.iter().map(|band| Series::band(&band.name, band.points.clone())).collect();
        if let Some(pointwise) = series.first_mut() {
            pointwise.whiskers = self
                .pointwise
                .iter()
                .filter_map(|entry| Some((entry.eps, entry.population.bracket?)))
                .collect();
        }
        let axes = [&format!("ε ({})", threat.norm)[..], &format!("risk ({} loss)", first.loss)];
        Chart::of(series, axes).draw().map(Some)
    }

    fn history_plot(&self) -> Result<Option<Figure>> {
        let Some(end) = self.history.last() else { return Ok(None) };
        let mut steps: Vec<(&str, Vec<(f64, Bracket)>)> = Vec::new();
        for moment in &self.history {
            match steps.iter_mut().find(|(risk, _)| *risk == moment.risk) {
                Some((_, points)) => {
                    points.last_mut().expect("a series starts with two points").0 = moment.seconds;
                    points.extend([moment.seconds, end.seconds].map(|time| (time, moment.bracket)));
                }
                None => steps.push((
                    &moment.risk,
                    [moment.seconds, end.seconds].map(|time| (time, moment.bracket)).into(),
                )),
            }
        }
        let series: Vec<_> =
            steps.into_iter().map(|(name, points)| Series::band(name, points)).collect();
        (self.history.len() > series.len())
            .then(|| Chart::of(series, ["seconds", "risk"]).draw())
            .transpose()
    }

    fn dual_plots(&self) -> Result<Vec<Figure>> {
        let entries = self.wasserstein.iter().filter(|entry| entry.eps == self.largest_eps());
        let curves = entries.filter_map(|entry| {
            let points =
                entry.dual.as_ref()?.curve.iter().map(|point| (point.lambda.0, point.objective));
            Some((
                entry.order.to_string(),
                points.filter(|point| point.0.is_finite()).collect::<Vec<_>>(),
            ))
        });
        let plot = |(name, points): (String, Vec<_>)| {
            Chart::of(vec![Series::band(&name, points)], ["λ", "λεᵖ + mean φ"]).draw()
        };
        curves.take(4).map(plot).collect()
    }

    fn bound_plot(&self) -> Result<Option<Figure>> {
        let readings: Vec<_> = self.readings(self.largest_eps()).collect();
        let Some((first, _)) = readings.first() else { return Ok(None) };
        let mut rungs = Vec::new();
        for (printed, sure) in readings.iter().filter(|(printed, _)| printed.measured.is_some()) {
            let both = |value: &dyn Fn(&BoundEntry) -> Option<Magnitude>| {
                [printed, sure].map(|entry| value(entry).and_then(point))
            };
            // A bound on another loss has another limit than the line that is drawn.
            let name = match printed.numbers.maximum {
                limit if limit == first.numbers.maximum => printed.title.clone(),
                limit => format!("{} (vacuous at {})", printed.title, short(limit.0)),
            };
            let [a, b] = both(&|entry| entry.numbers.log10_value);
            rungs.push(Rung { name, marks: vec![a, b, printed.measured.and_then(range)] });
            for (key, name) in TERMS.iter().filter(|_| printed.is_corollary()) {
                let marks = both(&|entry| entry.numbers.log10_terms.get(*key).copied()).into();
                rungs.push(Rung {
                    name: format!("its {} term", name.trim_end_matches(" term")),
                    marks,
                });
            }
        }
        let vacuous = (first.numbers.maximum.0.log10(), "vacuous from here on");
        ladder(
            &rungs,
            &["as printed", "as a guarantee", "measured, for the same loss"],
            Some(vacuous),
        )
        .map(Some)
    }

    fn lambda_plot(&self) -> Result<Option<Figure>> {
        let Some(entry) = &self.lambda_plus else { return Ok(None) };
        let mut rungs = vec![Rung {
            name: "λ⁺".into(),
            marks: vec![range(entry.bracket), entry.log10_published.and_then(point)],
        }];
        let minus = entry.lambda_minus.iter().take(8);
        rungs.extend(minus.map(|minus| Rung {
            name: format!("λ⁻ at ε = {}", short(minus.eps)),
            marks: vec![range(minus.bracket)],
        }));
        ladder(&rungs, &["bracket", "the paper's bound"], None).map(Some)
    }

    fn norm_plot(&self) -> Result<Option<Figure>> {
        let layers = self.model.iter().flat_map(|model| model.layers.iter().enumerate());
        let rungs = layers.filter_map(|(id, layer)| {
            let (norms, kind) = (layer.norms.first()?, layer.name.split(" + ").next()?);
            Some(Rung {
                name: format!("{id}: {kind}"),
                marks: vec![point(norms.spectral), point(norms.frobenius)],
            })
        });
        let rungs: Vec<_> = rungs.collect();
        (!rungs.is_empty()).then(|| ladder(&rungs, &["spectral", "Frobenius"], None)).transpose()
    }
}
