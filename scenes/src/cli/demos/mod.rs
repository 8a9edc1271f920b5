//! `throng inspect` on one demonstration, or on two that should agree.

mod disagreement;
mod estimate;
mod profile;
mod sample;
mod verdict;

use crate::Error;
use disagreement::Finding;
use profile::Column;
use std::path::Path;
use throng::policies::{Layout, LayoutRecord, Spec};
use throng::training::Demo;

/// A wider field, such as an image, is shown as one line unless all columns are asked for.
const WIDEST_LISTED: usize = 256;
const MAX_FINDINGS: usize = 40;

/// A name from a file, made safe for a terminal.
fn printable(name: &str) -> String {
    name.chars().map(|letter| if letter.is_control() { '?' } else { letter }).collect()
}

fn column_name(layout: &Layout, column: usize) -> String {
    let field = layout.fields().iter().find(|field| field.columns().contains(&column));
    field.map_or_else(String::new, |field| {
        printable(&field.column_name(column - field.columns().start))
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
    for warning in demo.warnings() {
        text += &format!("  Warning: {}.\n", printable(warning));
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
        let name = actions.continuous_name(index).unwrap_or_else(|| index.to_string());
        text += &range_line(&format!("continuous action {name}"), Column::of(values));
    }
    for index in 0..actions.branches().len() {
        let values = steps.iter().filter_map(|step| Some(*step.discrete.get(index)? as f32));
        let name = actions.branch_name(index).unwrap_or_else(|| index.to_string());
        text += &range_line(&format!("discrete branch {name}"), Column::of(values));
    }
    Ok(text)
}

fn shapes(spec: &Spec) -> Vec<&[usize]> {
    spec.observations().fields().iter().map(|field| field.shape().dims()).collect()
}

fn finding_line(finding: &Finding, first: &Layout, second: &Layout) -> String {
    match *finding {
        Finding::Flipped(column) => {
            format!("{} seems to have the opposite sign.", column_name(second, column))
        }
        Finding::Moved { from, to, is_flipped } => format!(
            "{} seems to hold what the first file has in {}{}.",
            column_name(second, to),
            column_name(first, from),
            if is_flipped { ", with the opposite sign" } else { "" }
        ),
        Finding::Range { column, ranges: [one, other] } => format!(
            "{} runs from {:.4} to {:.4}, but from {:.4} to {:.4} in the first file.",
            column_name(second, column),
            other.lowest,
            other.highest,
            one.lowest,
            one.highest
        ),
    }
}

/// A line for each setting in which the two games differed, if both files record theirs.
fn changed_settings(first: &Spec, second: &Spec) -> Vec<String> {
    if LayoutRecord::if_described(second).is_none() {
        return Vec::new();
    }
    let changes = LayoutRecord::of(first).changes(second);
    changes
        .iter()
        .map(|it| format!("Changed: {}.", it.sentence("the first file", "this one")))
        .collect()
}

/// A line for each column that is ever NaN or infinite, which no statistic can judge.
fn not_finite_lines(demos: &[Demo; 2]) -> Vec<String> {
    let mut lines = Vec::new();
    for (file, demo) in verdict::FILE_NAMES.iter().zip(demos) {
        let layout = demo.spec().observations();
        for column in 0..layout.width() {
            if demo.steps().iter().any(|step| !step.observation[column].is_finite()) {
                let name = column_name(layout, column);
                lines
                    .push(format!("{name} cannot be judged: it is not finite in the {file} file."));
            }
        }
    }
    lines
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
    lines.extend(changed_settings(first, second));
    lines.extend(not_finite_lines(&demos));
    let mut is_judged = false;
    if first.observations().width() == second.observations().width() {
        let verdict = verdict::judge(demos.each_ref().map(Demo::steps), [first, second]);
        text.extend(verdict.limits.iter().map(|limit| format!("{limit}\n")));
        if let Some(disagreement) = verdict.disagreement {
            is_judged = true;
            for finding in &disagreement.findings {
                lines.push(finding_line(finding, first.observations(), second.observations()));
            }
        }
    }
    if !lines.is_empty() {
        text += "In the second file:\n";
        text.extend(lines.iter().take(MAX_FINDINGS).map(|line| format!("  {line}\n")));
        if lines.len() > MAX_FINDINGS {
            text += &format!("  And {} more.\n", lines.len() - MAX_FINDINGS);
        }
    } else if is_judged {
        text += "No column disagrees.\n";
    }
    Ok(text)
}
