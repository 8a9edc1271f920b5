//! Plots, as SVG.

use plotters::prelude::*;
use std::path::Path;
use throng_benches::Result;

/// Colours that stay apart under the common kinds of colour blindness.
const COLOURS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115)];

pub(crate) struct Series {
    pub(crate) label: String,
    /// The series of one family share a colour.
    pub(crate) family: usize,
    pub(crate) is_faint: bool,
    pub(crate) points: Vec<(f64, f64)>,
}

fn short(value: &f64) -> String {
    let (divisor, suffix) = [(1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(bound, _)| *value >= 0.999 * bound)
        .unwrap_or((1.0, ""));
    format!("{:.0}{suffix}", value / divisor)
}

/// The powers of ten around some values.
fn decades(values: impl Iterator<Item = f64> + Clone) -> std::ops::Range<f64> {
    let (low, high) =
        (values.clone().fold(f64::MAX, f64::min).max(1.0), values.fold(10.0, f64::max));
    10_f64.powf(low.min(high / 10.0).log10().floor())..10_f64.powf(high.log10().ceil())
}

pub(crate) fn log_log(path: &Path, title: &str, x_label: &str, series: &[Series]) -> Result {
    let points = series.iter().flat_map(|series| &series.points);
    let (xs, ys) =
        (decades(points.clone().map(|point| point.0)), decades(points.map(|point| point.1)));
    let root = SVGBackend::new(path, (880, 440)).into_drawing_area();
    root.fill(&WHITE)?;
    let (area, legend) = root.split_horizontally(610);
    let mut chart = ChartBuilder::on(&area)
        .caption(title, ("sans-serif", 22))
        .margin(18)
        .x_label_area_size(44)
        .y_label_area_size(44)
        .build_cartesian_2d(xs.log_scale(), ys.log_scale())?;
    chart
        .configure_mesh()
        .x_desc(x_label)
        .x_label_formatter(&short)
        .y_label_formatter(&short)
        .label_style(("sans-serif", 16))
        .light_line_style(BLACK.mix(0.04))
        .draw()?;
    for (row, line) in (0..).zip(series) {
        let colour =
            COLOURS[line.family % COLOURS.len()].mix(if line.is_faint { 0.45 } else { 1.0 });
        let style = colour.filled().stroke_width(2);
        chart.draw_series(LineSeries::new(line.points.iter().copied(), style).point_size(3))?;
        let y = 70 + 24 * row;
        legend.draw(&PathElement::new([(0, y + 6), (20, y + 6)], style))?;
        legend.draw(&Text::new(line.label.clone(), (26, y), ("sans-serif", 16)))?;
    }
    Ok(root.present()?)
}

/// A panel of bars for each series, side by side on one scale.
pub(crate) fn bars(path: &Path, title: &str, labels: [&str; 2], series: &[Series]) -> Result {
    let points = series.iter().flat_map(|series| &series.points);
    let right = points.clone().map(|point| point.0).fold(1.0, f64::max) + 1.0;
    let top = 1.05 * points.map(|point| point.1).fold(0.0, f64::max);
    let root = SVGBackend::new(path, (880, 320)).into_drawing_area();
    root.fill(&WHITE)?;
    let panels = root.titled(title, ("sans-serif", 24))?.split_evenly((1, series.len()));
    for (panel, bars) in panels.iter().zip(series) {
        let mut chart = ChartBuilder::on(panel)
            .caption(&bars.label, ("sans-serif", 20))
            .margin(10)
            .x_label_area_size(44)
            .y_label_area_size(44)
            .build_cartesian_2d(0.0..right, 0.0..top)?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .x_desc(labels[0])
            .y_desc(labels[1])
            .x_labels(6)
            .y_labels(6)
            .x_label_formatter(&short)
            .label_style(("sans-serif", 16))
            .light_line_style(WHITE)
            .draw()?;
        let style = COLOURS[bars.family % COLOURS.len()].filled();
        let bar = |&(x, y): &(f64, f64)| Rectangle::new([(x - 0.35, 0.0), (x + 0.35, y)], style);
        chart.draw_series(bars.points.iter().map(bar))?;
    }
    Ok(root.present()?)
}
