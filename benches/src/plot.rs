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
    pub(crate) points: Vec<(f64, f64)>,
}

pub(crate) struct Panel {
    pub(crate) title: String,
    pub(crate) series: Vec<Series>,
}

fn short(value: &f64) -> String {
    let (divisor, suffix) = [(1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(bound, _)| *value >= 0.999 * bound)
        .unwrap_or((1.0, ""));
    format!("{}{suffix}", (10.0 * value / divisor).round() / 10.0)
}

/// The powers of ten around some values.
fn decades(values: impl Iterator<Item = f64> + Clone) -> std::ops::Range<f64> {
    let (low, high) =
        (values.clone().fold(f64::MAX, f64::min).max(1.0), values.fold(10.0, f64::max));
    10_f64.powf(low.min(high / 10.0).log10().floor())..10_f64.powf(high.log10().ceil())
}

/// Panels in two columns, each with a logarithmic `x` and its own linear `y`. They share a legend.
pub(crate) fn lines(path: &Path, title: &str, x_label: &str, panels: &[Panel]) -> Result {
    let rows = panels.len().div_ceil(2).max(1);
    let root = SVGBackend::new(path, (880, 70 + 270 * rows as u32)).into_drawing_area();
    root.fill(&WHITE)?;
    let (legend, body) = root.titled(title, ("sans-serif", 24))?.split_vertically(34);
    let style = |line: &Series| COLOURS[line.family % COLOURS.len()].filled().stroke_width(2);
    for (x, line) in (190..).step_by(160).zip(panels.iter().take(1).flat_map(|panel| &panel.series))
    {
        legend.draw(&PathElement::new([(x, 18), (x + 20, 18)], style(line)))?;
        legend.draw(&Text::new(line.label.clone(), (x + 26, 11), ("sans-serif", 18)))?;
    }
    for (area, panel) in body.split_evenly((rows, 2)).iter().zip(panels) {
        let points = panel.series.iter().flat_map(|series| &series.points);
        let xs = decades(points.clone().map(|point| point.0));
        let top = 1.1 * points.map(|point| point.1).fold(1.0, f64::max);
        let mut chart = ChartBuilder::on(area)
            .caption(&panel.title, ("sans-serif", 20))
            .margin(8)
            .margin_right(24)
            .x_label_area_size(44)
            .y_label_area_size(50)
            .build_cartesian_2d(xs.log_scale(), 0.0..top)?;
        chart
            .configure_mesh()
            .x_desc(x_label)
            .y_labels(6)
            .x_label_formatter(&short)
            .y_label_formatter(&short)
            .label_style(("sans-serif", 16))
            .light_line_style(WHITE)
            .draw()?;
        for line in &panel.series {
            let points = line.points.iter().copied();
            chart.draw_series(LineSeries::new(points, style(line)).point_size(3))?;
        }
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
