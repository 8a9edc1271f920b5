//! The learning curve: each behaviour's mean reward against the steps, and any rating, as an SVG plot.

use plotters::coord::Shift;
use plotters::prelude::*;
use serde::{Deserialize, Serialize};
use std::error::Error;

/// At this many points, every other one is dropped.
const MAX_POINTS: usize = 1024;
const PANEL_SIZE: (u32, u32) = (800, 360);
/// Colours that stay apart under the common kinds of colour blindness.
const OWN_COLOR: RGBColor = RGBColor(0, 114, 178);
const GROUP_COLOR: RGBColor = RGBColor(213, 94, 0);

/// Checkpoints store this type, so its fields are part of their format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Curves(Vec<Curve>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Curve {
    behavior: String,
    /// The fewest steps between two points, other than the last two.
    spacing: u64,
    points: Vec<Point>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Point {
    pub(super) steps: u64,
    pub(super) reward: f64,
    pub(super) group_reward: f64,
}

impl Curves {
    pub(super) fn add(&mut self, behavior: &str, point: Point) {
        match self.0.iter_mut().find(|curve| curve.behavior == behavior) {
            Some(curve) => curve.add(point),
            None => {
                self.0.push(Curve { behavior: behavior.into(), spacing: 0, points: vec![point] })
            }
        }
    }

    /// In `ratings`, each point has a rating for its reward.
    pub(super) fn to_svg(&self, ratings: &Curve) -> Result<String, Box<dyn Error>> {
        let mut svg = String::new();
        let (width, height) = PANEL_SIZE;
        let panels = self.0.len().max(1) + usize::from(!ratings.points.is_empty());
        let root =
            SVGBackend::with_string(&mut svg, (width, height * panels as u32)).into_drawing_area();
        root.fill(&WHITE)?;
        if self.0.is_empty() {
            root.titled(
                "No episode has ended, so there is no learning curve.",
                ("sans-serif", 22),
            )?;
        }
        let mut areas = root.split_evenly((panels, 1)).into_iter();
        for (curve, area) in self.0.iter().zip(&mut areas) {
            curve.draw(&area, &curve.behavior, "mean reward of the last 100 episodes")?;
        }
        if !ratings.points.is_empty()
            && let Some(area) = areas.next()
        {
            ratings.draw(&area, "Self-play", "Elo rating")?;
        }
        drop(areas);
        root.present()?;
        drop(root);
        Ok(svg)
    }
}

impl Curve {
    pub(super) fn add(&mut self, point: Point) {
        if let [.., before, last] = self.points[..]
            && last.steps.saturating_sub(before.steps) < self.spacing
        {
            self.points.pop();
        }
        if self.points.len() >= MAX_POINTS {
            self.points = self.points.iter().step_by(2).copied().collect();
            self.spacing = point.steps / self.points.len() as u64;
        }
        self.points.push(point);
    }

    fn draw(
        &self,
        area: &DrawingArea<SVGBackend, Shift>,
        title: &str,
        quantity: &str,
    ) -> Result<(), Box<dyn Error>> {
        let line = |part: fn(&Point) -> f64| {
            Vec::from_iter(self.points.iter().map(|it| (it.steps as f64, part(it))))
        };
        let mut lines = vec![("own reward", OWN_COLOR, line(|point| point.reward))];
        if self.points.iter().any(|point| point.group_reward != 0.0) {
            lines.push(("group reward", GROUP_COLOR, line(|point| point.group_reward)));
        }
        let rewards = || lines.iter().flat_map(|(.., points)| points).map(|&(_, reward)| reward);
        let (low, high) = (rewards().fold(f64::MAX, f64::min), rewards().fold(f64::MIN, f64::max));
        let margin = 0.05 * (high - low).max(0.01 * high.abs()).max(1e-9);
        let last_step = self.points.last().map_or(1, |point| point.steps.max(1));
        // XML cannot hold control characters, even escaped.
        let title = title.replace(char::is_control, " ");
        let mut chart = ChartBuilder::on(area)
            .caption(title, ("sans-serif", 24))
            .margin(12)
            .margin_right(30)
            .x_label_area_size(46)
            .y_label_area_size(76)
            .build_cartesian_2d(0.0..last_step as f64, low - margin..high + margin)?;
        chart
            .configure_mesh()
            .x_desc("steps")
            .y_desc(quantity)
            .x_labels(8)
            .y_labels(7)
            .x_label_formatter(&short_count)
            .label_style(("sans-serif", 16))
            .light_line_style(WHITE)
            .draw()?;
        let has_legend = lines.len() > 1;
        for (label, color, points) in lines {
            let style = color.filled().stroke_width(2);
            // A line through one point would not show.
            let dot_size = if points.len() == 1 { 3 } else { 0 };
            let series = chart.draw_series(LineSeries::new(points, style).point_size(dot_size))?;
            series
                .label(label)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        if has_legend {
            let mut legend = chart.configure_series_labels();
            legend.position(SeriesLabelPosition::LowerRight).label_font(("sans-serif", 16));
            legend.background_style(WHITE).draw()?;
        }
        Ok(())
    }
}

fn short_count(count: &f64) -> String {
    match *count {
        1e6.. => format!("{}M", count / 1e6),
        1e3.. => format!("{}k", count / 1e3),
        _ => count.to_string(),
    }
}
