//! The two kinds of plot in a report, as SVG.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Serialize;

use super::text::short;
use crate::bracket::Bracket;
use crate::error::{Error, Result};

/// Colours that people with any common colour blindness can tell apart (Okabe and Ito).
const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
];
const INK: RGBColor = RGBColor(60, 64, 72);
const FAINT: RGBColor = RGBColor(228, 230, 234);
const WIDTH: u32 = 860;
const FONT: (&str, u32) = ("sans-serif", 16);

/// A plot with its legend, as pairs of a CSS colour and a name.
#[derive(Serialize)]
pub(super) struct Figure {
    svg: String,
    legend: Vec<(String, String)>,
}

type Canvas<'a> = DrawingArea<SVGBackend<'a>, plotters::coord::Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

fn colour(series: usize) -> RGBColor {
    COLOURS[series % COLOURS.len()]
}

fn figure<'n>(
    height: u32,
    names: impl Iterator<Item = &'n str>,
    draw: impl FnOnce(&Canvas) -> Drawn,
) -> Result<Figure> {
    let mut svg = String::new();
    let canvas = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
    draw(&canvas)
        .and_then(|()| canvas.present())
        .map_err(|cause| Error::Internal(format!("a plot failed: {cause}")))?;
    drop(canvas);
    let entry = |(series, name): (usize, &str)| {
        let RGBColor(r, g, b) = colour(series);
        (format!("#{r:02x}{g:02x}{b:02x}"), name.to_owned())
    };
    Ok(Figure { svg, legend: names.enumerate().map(entry).collect() })
}

/// A bracket that changes along the horizontal axis.
pub(super) struct Ribbon<'a> {
    pub name: &'a str,
    pub points: &'a [(f64, Bracket)],
    /// Brackets that are drawn as whiskers.
    pub whiskers: Vec<(f64, Bracket)>,
}

/// Brackets against a common axis. An end that is not finite runs off the top.
pub(super) fn ribbons(series: &[Ribbon], [across, up]: [&str; 2]) -> Result<Figure> {
    let all = || series.iter().flat_map(|ribbon| ribbon.points.iter().chain(&ribbon.whiskers));
    let largest = |values: &mut dyn Iterator<Item = f64>| {
        values.filter(|v| v.abs() < 1e300).fold(1e-30, f64::max)
    };
    let right = 1.02 * largest(&mut all().map(|point| point.0));
    let top = 1.05
        * largest(&mut all().flat_map(|(_, b)| [b.lower.0, b.upper.0.min(20.0 * b.lower.0 + 1.0)]))
            .max(0.01);
    figure(380, series.iter().map(|ribbon| ribbon.name), |canvas| {
        let mut chart = ChartBuilder::on(canvas)
            .margin(12)
            .margin_right(30)
            .x_label_area_size(48)
            .y_label_area_size(70)
            .build_cartesian_2d(0.0..right, 0.0..top)?;
        let label = |value: &f64| short(*value);
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(across)
            .y_desc(up)
            .x_labels(8)
            .y_labels(7)
            .x_label_formatter(&label)
            .y_label_formatter(&label);
        mesh.label_style(FONT.into_font().color(&INK))
            .axis_style(INK)
            .bold_line_style(FAINT)
            .max_light_lines(0)
            .draw()?;
        for (index, ribbon) in series.iter().enumerate() {
            let edge = |end: fn(&Bracket) -> f64| {
                ribbon.points.iter().map(move |(x, b)| (x.min(right), end(b).min(top)))
            };
            let (lower, upper) = (edge(|b| b.lower.0), edge(|b| b.upper.0));
            let outline: Vec<_> = lower.clone().chain(upper.clone().rev()).collect();
            chart.draw_series([Polygon::new(outline, colour(index).mix(0.22))])?;
            chart.draw_series(
                [lower.collect::<Vec<_>>(), upper.collect()]
                    .map(|line| PathElement::new(line, colour(index).stroke_width(2))),
            )?;
            chart.draw_series(ribbon.whiskers.iter().map(|(x, b)| {
                let [from, to] = [b.lower.0, b.upper.0.min(top)];
                let cap = right / 160.0;
                let path = vec![
                    (x - cap, from),
                    (x + cap, from),
                    (*x, from),
                    (*x, to),
                    (x - cap, to),
                    (x + cap, to),
                ];
                PathElement::new(path, colour(index).stroke_width(1))
            }))?;
        }
        Ok(())
    })
}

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
    figure(rungs.len() as u32 * 26 + 76, series.iter().copied(), |canvas| {
        let pad = (right - left) / 50.0;
        let mut chart = ChartBuilder::on(canvas)
            .margin(28)
            .margin_left(270)
            .build_cartesian_2d(left - pad..right + pad, 0.0..count)?;
        let text = |words: String, at: (f64, f64), shift: (i32, i32), h: HPos| {
            let style = FONT.into_font().color(&INK).pos(Pos::new(h, VPos::Center));
            EmptyElement::at(at) + Text::new(words, shift, style)
        };
        let ticks = (0..)
            .map(|i| (left / step).ceil() * step + f64::from(i) * step)
            .take_while(|tick| *tick <= right);
        for tick in ticks {
            let name =
                if tick.abs() <= 3.0 { short(10f64.powf(tick)) } else { format!("1e{tick}") };
            chart.draw_series([PathElement::new(vec![(tick, 0.0), (tick, count)], FAINT)])?;
            chart.draw_series([text(name, (tick, 0.0), (0, 14), HPos::Center)])?;
        }
        if let Some((at, name)) = line {
            chart.draw_series([PathElement::new(
                vec![(at, 0.0), (at, count)],
                INK.stroke_width(2),
            )])?;
            chart.draw_series([text(name.into(), (at, count), (0, -12), HPos::Left)])?;
        }
        for (index, rung) in rungs.iter().enumerate() {
            let y = count - index as f64 - 0.5;
            chart
                .draw_series([PathElement::new(vec![(left - pad, y), (right + pad, y)], FAINT)])?;
            chart.draw_series([text(rung.name.clone(), (left - pad, y), (-10, 0), HPos::Right)])?;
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
