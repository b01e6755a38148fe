//! A figure: some numbers against a label, or against another number of the same run.

use riskbound::Result;
use riskbound::report::{Axis, Block, Chart, Panel, Series};
use serde::Deserialize;

use super::ranking::ByRun;
use super::select;
use crate::numbers::{Number, Repeats, Selection, group};
use crate::refuse;

#[derive(Deserialize)]
#[serde(untagged, expecting = "a label, or a selection")]
enum Across {
    Label(String),
    Number(Selection),
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Direction {
    X,
    Y,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Figure {
    pub name: String,
    caption: String,
    select: Selection,
    x: Across,
    series: Vec<String>,
    #[serde(default)]
    panels: Vec<String>,
    axes: [String; 2],
    #[serde(default)]
    log: Vec<Direction>,
}

/// The medians over seeds, joined, with whiskers for the seeds' range.
fn curve(name: &str, numbers: &[&Number], label: &String) -> Result<Series> {
    let mut points = Vec::new();
    for point in group(numbers, std::slice::from_ref(label)).values() {
        let Some(Ok(x)) = point[0].label(label).map(str::parse::<f64>) else {
            return refuse(format!("the series {name:?} has no number as its `{label}`"));
        };
        points.push((x, Repeats::of(point, &[])?));
    }
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let repeated = points.iter().filter(|(_, repeats)| repeats.0.len() > 1);
    Ok(Series {
        whiskers: repeated.map(|(x, repeats)| (*x, repeats.range())).collect(),
        dotted: true,
        ..Series::band(name, points.iter().map(|(x, repeats)| (*x, repeats.median())).collect())
    })
}

/// A dot for each run, at the lower end of its other number.
fn scatter(name: &str, numbers: &[&Number], across: &ByRun) -> Series {
    let points = across.pairs(numbers).map(|(x, y)| (x.lower.0, y)).collect();
    Series { joined: false, dotted: true, ..Series::band(name, points) }
}

impl Figure {
    pub fn draw(&self, numbers: &[&Number]) -> Result<Block> {
        let series = |(name, own): (String, Vec<_>)| match &self.x {
            Across::Label(label) => curve(&name, &own, label),
            Across::Number(other) => Ok(scatter(&name, &own, &ByRun::of(other, numbers)?)),
        };
        let panel = |(title, own): (String, Vec<_>)| {
            let series = group(&own, &self.series).into_iter().map(series);
            Ok(Panel { title, series: series.collect::<Result<_>>()? })
        };
        let panels = group(&select(&self.select, numbers)?, &self.panels).into_iter().map(panel);
        let axis = |direction: Direction| Axis {
            label: self.axes[direction as usize].clone(),
            log: self.log.contains(&direction),
        };
        let [across, up] = [Direction::X, Direction::Y].map(axis);
        let chart = Chart { across, up, panels: panels.collect::<Result<_>>()? };
        Ok(Block::Figure(chart.draw()?, self.caption.clone()))
    }
}
