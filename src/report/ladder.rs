//! Numbers of very different sizes, one on each line.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::plot::{FAINT, Figure, INK, colour, figure, log_tick, text};
use crate::error::Result;

/// One line of a ladder: a name, and for each series a range of decimal logarithms.
pub(super) struct Rung {
    pub name: String,
    pub marks: Vec<Option<(f64, f64)>>,
}

/// Numbers of very different sizes on a logarithmic axis, with an optional named line across it.
pub(super) fn ladder(rungs: &[Rung], series: &[&str], line: Option<(f64, &str)>) -> Result<Figure> {
    let ends = rungs
        .iter()
        .flat_map(|rung| rung.marks.iter().flatten())
        .flat_map(|&(from, to)| [from, to]);
    let ends = ends.chain(line.map(|line| line.0)).filter(|end| end.is_finite() && *end > -12.0);
    let (left, right) = ends.fold((0.0f64, 1.0f64), |(left, right), end| {
        (left.min(end.floor()), right.max(end.ceil()))
    });
    let (step, count) = (((right - left) / 8.0).ceil(), rungs.len() as f64);
    figure(rungs.len() as u32 * 26 + 76, series, |canvas| {
        let pad = (right - left) / 50.0;
        let mut chart = ChartBuilder::on(canvas)
            .margin(28)
            .margin_left(270)
            .build_cartesian_2d(left - pad..right + pad, 0.0..count)?;
        let ticks = (0..)
            .map(|i| (left / step).ceil() * step + f64::from(i) * step)
            .take_while(|tick| *tick <= right);
        for tick in ticks {
            chart.draw_series([PathElement::new(vec![(tick, 0.0), (tick, count)], FAINT)])?;
            text(chart.plotting_area(), &log_tick(1.0, tick), (tick, 0.0), (0, 14), HPos::Center)?;
        }
        if let Some((at, name)) = line {
            chart.draw_series([PathElement::new(
                vec![(at, 0.0), (at, count)],
                INK.stroke_width(2),
            )])?;
            text(chart.plotting_area(), name, (at, count), (0, -12), HPos::Left)?;
        }
        for (index, rung) in rungs.iter().enumerate() {
            let y = count - index as f64 - 0.5;
            chart
                .draw_series([PathElement::new(vec![(left - pad, y), (right + pad, y)], FAINT)])?;
            text(chart.plotting_area(), &rung.name, (left - pad, y), (-10, 0), HPos::Right)?;
            for (series, mark) in rung.marks.iter().enumerate() {
                let Some(ends) = mark.map(|(from, to)| {
                    [from, to].map(|end| (end.max(left - pad).min(right + pad), y))
                }) else {
                    continue;
                };
                chart.draw_series([PathElement::new(ends, colour(series).stroke_width(5))])?;
                chart.draw_series(ends.map(|end| {
                    Circle::new(end, 6 - series.min(2) as i32, colour(series).filled())
                }))?;
            }
        }
        Ok(())
    })
}
