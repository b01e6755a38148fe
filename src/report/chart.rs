//! Brackets against a common axis, in one panel or several.

use std::ops::Range;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::plot::{Canvas, Drawn, FAINT, FONT, Figure, INK, colour, figure, log_tick, text};
use super::table::short;
use crate::bracket::Bracket;
use crate::error::Result;

/// The most panels side by side.
const COLUMNS: usize = 3;

/// An axis of a chart.
#[derive(Clone, Debug)]
pub struct Axis {
    /// What it measures.
    pub label: String,
    /// Whether it is logarithmic. Zero then lies on its edge.
    pub log: bool,
}

/// A bracket that changes along the horizontal axis. Series of one name share a colour.
#[derive(Clone, Debug)]
pub struct Series {
    /// Its name in the legend.
    pub name: String,
    /// The brackets, from left to right. An end that is not finite runs off the top.
    pub points: Vec<(f64, Bracket)>,
    /// Brackets that are drawn as whiskers.
    pub whiskers: Vec<(f64, Bracket)>,
    /// Whether the points are joined into a band.
    pub joined: bool,
    /// Whether each end has a dot.
    pub dotted: bool,
}

impl Series {
    /// A band through these brackets.
    pub fn band(name: &str, points: Vec<(f64, Bracket)>) -> Self {
        Self { name: name.into(), points, whiskers: Vec::new(), joined: true, dotted: false }
    }
}

/// Some series, with axes that fit them.
#[derive(Clone, Debug)]
pub struct Panel {
    /// What tells it from the other panels.
    pub title: String,
    /// The series.
    pub series: Vec<Series>,
}

/// Panels with one legend.
#[derive(Clone, Debug)]
pub struct Chart {
    /// The horizontal axis.
    pub across: Axis,
    /// The vertical axis.
    pub up: Axis,
    /// The panels, in reading order.
    pub panels: Vec<Panel>,
}

/// An axis that is fitted to some values. Its coordinates are logarithms if it is logarithmic.
struct Scale {
    log: bool,
    range: Range<f64>,
    ticks: Vec<(f64, String)>,
}

impl Scale {
    /// A linear scale starts at zero.
    fn fit(axis: &Axis, values: impl Iterator<Item = f64>, most_ticks: f64) -> Self {
        let values = values.filter(|&value| value > 0.0 && value < 1e300);
        let (least, most) = values.fold((f64::MAX, 0.0f64), |(a, b), v| (a.min(v), b.max(v)));
        let (least, most) = if most > 0.0 { (least, most) } else { (1.0, 1.0) };
        let round_step = |length: f64| {
            let decade = 10f64.powf((length / most_ticks).log10().floor());
            let steps = [1.0, 2.0, 5.0].map(|factor| factor * decade);
            steps.into_iter().find(|step| step * most_ticks >= length).unwrap_or(10.0 * decade)
        };
        let multiples = |range: &Range<f64>, step: f64| {
            let (first, last) = ((range.start / step).ceil(), (range.end / step).floor());
            (first as i64..=last as i64).map(move |i| i as f64 * step)
        };
        if !axis.log {
            let range = 0.0..1.04 * most;
            let ticks = multiples(&range, round_step(most)).map(|tick| (tick, short(tick)));
            return Self { log: false, ticks: ticks.collect(), range };
        }
        let length = (most / least).log10().clamp(0.5, 600.0);
        let middle = 0.5 * (least.log10() + most.log10());
        let range = middle - 0.55 * length..middle + 0.55 * length;
        let factors = [&[1f64, 2.0, 5.0][..], &[1.0, 3.0]];
        let factors = factors.iter().find(|some| some.len() as f64 * length <= most_ticks + 1.0);
        let ticks = if let Some(factors) = factors {
            let decades = multiples(&(range.start - 1.0..range.end), 1.0);
            let ticks = decades.flat_map(|at| factors.iter().map(move |by| (at, by)));
            let ticks = ticks.map(|(at, by)| (at + by.log10(), log_tick(*by, at)));
            ticks.filter(|tick| range.contains(&tick.0)).collect()
        } else {
            let ticks = multiples(&range, round_step(length).max(1.0));
            ticks.map(|tick| (tick, log_tick(1.0, tick))).collect()
        };
        Self { log: true, range, ticks }
    }

    fn place(&self, value: f64) -> f64 {
        let place = if self.log { value.max(0.0).log10() } else { value };
        place.min(self.range.end).max(self.range.start)
    }
}

impl Chart {
    /// One panel on linear axes with these labels.
    pub fn of(series: Vec<Series>, labels: [&str; 2]) -> Self {
        let [across, up] = labels.map(|label| Axis { label: label.into(), log: false });
        Self { across, up, panels: vec![Panel { title: String::new(), series }] }
    }

    /// Draws it.
    pub fn draw(&self) -> Result<Figure> {
        let mut names = Vec::new();
        for series in self.panels.iter().flat_map(|panel| &panel.series) {
            if !names.contains(&&series.name[..]) {
                names.push(&series.name[..]);
            }
        }
        let rows = self.panels.len().div_ceil(COLUMNS).max(1);
        let columns = self.panels.len().div_ceil(rows).max(1);
        let height = 28 + rows as u32 * if columns == 1 { 350 } else { 270 };
        figure(height, &names, |canvas| {
            let (width, style) = (canvas.dim_in_pixel().0 as i32, FONT.into_font());
            let [along, upward] = [style.clone(), style.transform(FontTransform::Rotate270)]
                .map(|font| font.color(&INK).pos(Pos::new(HPos::Center, VPos::Center)));
            canvas.draw_text(&self.across.label, &along, (width / 2 + 30, height as i32 - 14))?;
            canvas.draw_text(&self.up.label, &upward, (14, height as i32 / 2 - 20))?;
            let areas = canvas.margin(0, 28, 24, 12).split_evenly((rows, columns));
            let mut panels = self.panels.iter().zip(&areas);
            panels.try_for_each(|(panel, area)| self.draw_panel(panel, area, &names, columns))
        })
    }

    fn draw_panel(&self, panel: &Panel, area: &Canvas, names: &[&str], columns: usize) -> Drawn {
        let all = || panel.series.iter().flat_map(|one| one.points.iter().chain(&one.whiskers));
        // On a linear axis, one loose upper end would flatten everything else.
        let cap = |lower: f64| if self.up.log { f64::INFINITY } else { 20.0 * lower + 1.0 };
        let ends = all().flat_map(|(_, at)| [at.lower.0, at.upper.0.min(cap(at.lower.0))]);
        let across = Scale::fit(&self.across, all().map(|at| at.0), 2.0 + 7.0 / columns as f64);
        let up = Scale::fit(&self.up, ends, 7.0);
        let ((left, right), (bottom, top)) =
            ((across.range.start, across.range.end), (up.range.start, up.range.end));
        let mut chart = ChartBuilder::on(area)
            .margin(10)
            .margin_top(if panel.title.is_empty() { 12 } else { 30 })
            .margin_left(50)
            .margin_bottom(24)
            .build_cartesian_2d(left..right, bottom..top)?;
        let middle = 0.5 * (left + right);
        text(chart.plotting_area(), &panel.title, (middle, top), (0, -13), HPos::Center)?;
        for (x, name) in &across.ticks {
            chart.draw_series([PathElement::new([(*x, bottom), (*x, top)], FAINT)])?;
            text(chart.plotting_area(), name, (*x, bottom), (0, 14), HPos::Center)?;
        }
        for (y, name) in &up.ticks {
            chart.draw_series([PathElement::new([(left, *y), (right, *y)], FAINT)])?;
            text(chart.plotting_area(), name, (left, *y), (-6, 0), HPos::Right)?;
        }
        chart
            .draw_series([PathElement::new([(left, top), (left, bottom), (right, bottom)], INK)])?;

        let place = |(x, at): &(f64, Bracket)| {
            [at.lower.0, at.upper.0].map(|end| (across.place(*x), up.place(end)))
        };
        for series in &panel.series {
            let ink = colour(names.iter().take_while(|name| **name != series.name).count());
            let points: Vec<_> = series.points.iter().map(place).collect();
            let [lower, upper] =
                [0, 1].map(|end| points.iter().map(|ends| ends[end]).collect::<Vec<_>>());
            if series.joined {
                let outline: Vec<_> = lower.iter().chain(upper.iter().rev()).copied().collect();
                chart.draw_series([Polygon::new(outline, ink.mix(0.22))])?;
                let edges = [lower, upper].map(|edge| PathElement::new(edge, ink.stroke_width(2)));
                chart.draw_series(edges)?;
            }
            let mut dots: Vec<_> = points.into_iter().flatten().filter(|_| series.dotted).collect();
            dots.dedup();
            chart.draw_series(dots.into_iter().map(|dot| Circle::new(dot, 3, ink.filled())))?;
            let half = (right - left) / 160.0 * columns as f64;
            chart.draw_series(series.whiskers.iter().map(place).map(|[(x, from), (_, to)]| {
                let (a, b) = (x - half, x + half);
                PathElement::new([(a, from), (b, from), (x, from), (x, to), (a, to), (b, to)], ink)
            }))?;
        }
        Ok(())
    }
}
