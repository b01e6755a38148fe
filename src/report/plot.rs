//! What all plots share: the canvas, the colours and the legend.

use std::path::Path;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Serialize;

use super::table::short;
use crate::error::{Error, Result};

/// Colours that people with any common colour blindness can tell apart (Okabe and Ito).
const COLOURS: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(153, 153, 153),
];
pub(super) const INK: RGBColor = RGBColor(60, 64, 72);
pub(super) const FAINT: RGBColor = RGBColor(228, 230, 234);
pub(super) const FONT: (&str, u32) = ("sans-serif", 16);
const WIDTH: u32 = 860;

/// The height of a line of the legend.
const LINE: i32 = 22;

/// A plot with its legend, as SVG.
#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    svg: String,
}

impl Figure {
    /// Writes it as an SVG file, atomically.
    pub fn write_svg(&self, path: impl AsRef<Path>) -> Result<()> {
        super::page::write(path.as_ref(), &self.svg)
    }
}

pub(super) type Canvas<'a> = DrawingArea<SVGBackend<'a>, plotters::coord::Shift>;
pub(super) type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

pub(super) fn colour(series: usize) -> RGBColor {
    COLOURS[series % COLOURS.len()]
}

/// Words at a point of a chart, moved by some pixels.
pub(super) fn text<C: CoordTranslate>(
    area: &DrawingArea<SVGBackend, C>,
    words: &str,
    at: C::From,
    shift: (i32, i32),
    side: HPos,
) -> Drawn {
    let style = FONT.into_font().color(&INK).pos(Pos::new(side, VPos::Center));
    area.draw(&(EmptyElement::at(at) + Text::new(words.to_owned(), shift, style)))
}

/// The name of a tick on a logarithmic axis.
pub(super) fn log_tick(factor: f64, exponent: f64) -> String {
    if exponent.abs() < 5.0 {
        short(factor * 10f64.powf(exponent))
    } else {
        format!("{factor}e{exponent}")
    }
}

/// Draws a legend of `names`, and beneath it a plot of this height. The backend escapes all text.
pub(super) fn figure(
    height: u32,
    names: &[&str],
    draw: impl FnOnce(&Canvas) -> Drawn,
) -> Result<Figure> {
    let (mut next, mut places) = ((LINE, LINE / 2 + 2), Vec::new());
    for name in names {
        let widths = name.chars().map(|letter| if letter.is_uppercase() { 10 } else { 7 });
        let length = widths.sum::<i32>() + 30;
        if next.0 > LINE && next.0 + length > WIDTH as i32 {
            next = (LINE, next.1 + LINE);
        }
        places.push(next);
        next.0 += length;
    }
    let (top, mut svg) = ((next.1 + LINE / 2) as u32, String::new());
    let canvas = SVGBackend::with_string(&mut svg, (WIDTH, top + height)).into_drawing_area();
    let all = || {
        canvas.fill(&WHITE)?;
        for (series, (name, place)) in names.iter().zip(places).enumerate() {
            canvas.draw(&Circle::new(place, 5, colour(series).filled()))?;
            text(&canvas, name, place, (10, 0), HPos::Left)?;
        }
        draw(&canvas.split_vertically(top).1)?;
        canvas.present()
    };
    all().map_err(|cause| Error::Internal(format!("a plot failed: {cause}")))?;
    drop(canvas);
    Ok(Figure { svg })
}
