//! `throng inspect` on one demonstration, or on two that should agree.

mod disagreement;
mod profile;

use crate::Error;
use disagreement::Finding;
use profile::{Column, Profile};
use std::path::Path;
use throng::policies::{Layout, Spec};
use throng::training::Demo;

/// A wider field, such as an image, is shown as one line unless all columns are asked for.
const WIDEST_LISTED: usize = 256;
const MOST_FINDINGS: usize = 40;

/// A name from a file, made safe for a terminal.
fn printable(name: &str) -> String {
    name.chars().map(|letter| if letter.is_control() { '?' } else { letter }).collect()
}

fn column_name(layout: &Layout, column: usize) -> String {
    let field = layout.fields().iter().find(|field| field.columns().contains(&column));
    field.map_or_else(String::new, |field| {
        format!("{}[{}]", printable(field.name()), column - field.columns().start)
    })
}

fn summary(path: &Path, demo: &Demo) -> String {
    let (steps, spec) = (demo.steps(), demo.spec());
    let finished = steps.iter().filter(|step| step.outcome.is_some()).count();
    let episodes = finished + usize::from(steps.last().is_some_and(|step| step.outcome.is_none()));
    let reward = steps.iter().map(|step| f64::from(step.reward)).sum::<f64>() / episodes as f64;
    let mut text = format!(
        "{}\n  behaviour  {}\n  steps      {}\n  episodes   {episodes}, with a mean reward of {reward:.3}\n  \
         fields     {}\n  actions    {}\n",
        path.display(),
        printable(demo.behavior()),
        steps.len(),
        printable(&spec.observations().to_string()),
        spec.actions(),
    );
    if demo.missing_steps() > 0 {
        text +=
            &format!("  The file is cut short: {} more steps are missing.\n", demo.missing_steps());
    }
    text
}

fn range_line(name: &str, column: Column) -> String {
    let Column { lowest, highest, mean, deviation } = column;
    format!("{name:<28} {lowest:>10.4} {highest:>10.4} {mean:>10.4} {deviation:>10.4}\n")
}

pub(super) fn describe(path: &Path, all_columns: bool) -> Result<String, Error> {
    let demo = Demo::open(path)?;
    let (steps, layout, actions) =
        (demo.steps(), demo.spec().observations(), demo.spec().actions());
    let mut text = summary(path, &demo);
    text += &format!(
        "\n{:<28} {:>10} {:>10} {:>10} {:>10}\n",
        "column", "lowest", "highest", "mean", "deviation"
    );
    for field in layout.fields() {
        if field.shape().width() > WIDEST_LISTED && !all_columns {
            let values = steps.iter().flat_map(|step| &step.observation[field.columns()]).copied();
            text += &range_line(&format!("{}[..]", printable(field.name())), Column::of(values));
            continue;
        }
        for column in field.columns() {
            let values = steps.iter().map(|step| step.observation[column]);
            text += &range_line(&column_name(layout, column), Column::of(values));
        }
    }
    for index in 0..actions.continuous() {
        let values = steps.iter().filter_map(|step| step.continuous.get(index).copied());
        text += &range_line(&format!("continuous action {index}"), Column::of(values));
    }
    for index in 0..actions.branches().len() {
        let values = steps.iter().filter_map(|step| Some(*step.discrete.get(index)? as f32));
        text += &range_line(&format!("discrete branch {index}"), Column::of(values));
    }
    Ok(text)
}

fn shapes(spec: &Spec) -> Vec<&[usize]> {
    spec.observations().fields().iter().map(|field| field.shape().dims()).collect()
}

pub(super) fn compare(paths: [&Path; 2]) -> Result<String, Error> {
    let demos = [Demo::open(paths[0])?, Demo::open(paths[1])?];
    let [first, second] = demos.each_ref().map(Demo::spec);
    let mut text = format!("{}\n{}\n", summary(paths[0], &demos[0]), summary(paths[1], &demos[1]));
    let mut lines = Vec::new();
    if shapes(first) != shapes(second) {
        lines.push("The fields differ in number or shape, so one policy cannot read both.".into());
    }
    if first.actions() != second.actions() {
        lines.push(format!(
            "The actions differ: {}, against {}.",
            first.actions(),
            second.actions()
        ));
    }
    if first.observations().width() == second.observations().width() {
        let with_actions = first.actions() == second.actions();
        let profiles = demos.each_ref().map(|demo| Profile::of(demo, with_actions));
        let name = |column| column_name(second.observations(), column);
        lines.extend(disagreement::find(&profiles[0], &profiles[1]).into_iter().map(
            |it| match it {
                Finding::Flipped(column) => {
                    format!("{} seems to have the opposite sign.", name(column))
                }
                Finding::Moved { from, to, is_flipped } => format!(
                    "{} seems to hold what the first file has in {}{}.",
                    name(to),
                    column_name(first.observations(), from),
                    if is_flipped { ", with the opposite sign" } else { "" }
                ),
                Finding::Range { column, ranges: [one, other] } => format!(
                    "{} runs from {:.4} to {:.4}, but from {:.4} to {:.4} in the first file.",
                    name(column),
                    other.lowest,
                    other.highest,
                    one.lowest,
                    one.highest
                ),
            },
        ));
    }
    if lines.is_empty() {
        return Ok(text + "No column disagrees.\n");
    }
    text += "In the second file:\n";
    text.extend(lines.iter().take(MOST_FINDINGS).map(|line| format!("  {line}\n")));
    if lines.len() > MOST_FINDINGS {
        text += &format!("  And {} more.\n", lines.len() - MOST_FINDINGS);
    }
    Ok(text)
}
