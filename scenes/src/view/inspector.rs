//! The card on the right: the selected agent, and its last decision.

use super::sheet::{CHARACTER, Card, LINE, Sheet, WIDTH};
use crate::drawing::cast::Member;
use crate::drawing::palette::{AMBER, BLUE, MIST, RED, Rgba, STONE, TILE, WHITE, mix};
use bevy_ecs::prelude::*;
use bevy_math::Vec2;
use throng::policies::Field;
use throng::{DecisionRecord, Engine, LastDecision};

/// A longer list is shown as a strip of colours, and not as numbers.
const MOST_NUMBERS: usize = 8;
/// A branch with more choices shows the likeliest.
const MOST_CHOICES: usize = 10;
const MOST_CELLS: usize = 16_384;
/// A longer label of a bar is cut at its start, since the end of a name says most.
const MAX_LABEL: usize = 16;
const VALUE_WIDTH: f32 = 8.0 * CHARACTER;

pub(super) fn write(world: &World, member: &Member, sheet: &mut Sheet) {
    let mut card = sheet.card(false);
    let behavior = world.resource::<Engine>().name(member.behavior).unwrap_or_default();
    card.title(behavior, &format!("agent {}", member.id), BLUE);
    card.row("team", &member.team.to_string());
    card.row("episode", &format!("{:.2} in {} ticks", member.episode_reward, member.episode_ticks));
    match world.get::<LastDecision>(member.entity).and_then(LastDecision::get) {
        Some(decision) => write_decision(decision, &mut card),
        None => {
            card.rule();
            card.text(0.0, "waiting for its next decision", AMBER);
            card.advance(LINE);
        }
    }
    sheet.add(card);
}

fn write_decision(decision: &DecisionRecord, card: &mut Card) {
    // A model is named by its path, of which the end says most.
    let policy = decision.policy().rsplit(['/', '\\']).next().unwrap_or_default();
    card.row(&format!("policy v{}", decision.policy_version()), policy);
    card.row("seen, landed", &format!("{}, {}", decision.observed_tick(), decision.landed_tick()));
    if let Some(value) = decision.value() {
        card.row("value", &number(value));
    }
    let actions = decision.spec().actions();
    let continuous = Values {
        title: "continuous actions",
        dims: &[actions.continuous()],
        values: decision.continuous(),
        color: AMBER,
        name: &|index| actions.continuous_name(index),
    };
    let mut fits = continuous.values.is_empty() || continuous.write(card);
    for branch in 0..decision.discrete().len() {
        fits = fits && write_branch(decision, branch, card);
    }
    let write_field = |(field, values): (&Field, &[f32])| {
        let name = &|index| field.description().map(|_| field.column_name(index));
        Values { title: field.name(), dims: field.shape().dims(), values, color: BLUE, name }
            .write(card)
    };
    if !(fits && decision.observations().all(write_field)) {
        card.text(0.0, "a taller window shows more", MIST);
        card.advance(LINE);
    }
}

fn number(value: f32) -> String {
    if value.abs() < 1000.0 { format!("{value:.3}") } else { format!("{value:.1e}") }
}

/// Starts a section, if there is room for one of this height.
fn heading(name: &str, aside: &str, height: f32, card: &mut Card) -> bool {
    let fits = card.room_left() >= height + 3.0 * LINE;
    if fits {
        card.rule();
        card.row(name, aside);
    }
    fits
}

/// Lines with a label, a bar and a value. The bars start after the longest label.
struct Bars {
    labels: Vec<String>,
    start: f32,
}

impl Bars {
    fn new(labels: impl Iterator<Item = String>) -> Self {
        let end_of = |label: String| {
            label.chars().skip(label.chars().count().saturating_sub(MAX_LABEL)).collect()
        };
        let labels: Vec<String> = labels.map(end_of).collect();
        let longest = labels.iter().map(|label| label.chars().count()).fold(3, usize::max);
        Self { labels, start: (longest + 1) as f32 * CHARACTER }
    }

    /// Writes the line at `index`, with a bar that covers `span` of the track.
    fn write(&self, index: usize, span: [f32; 2], color: Rgba, value: &str, card: &mut Card) {
        let width = WIDTH - self.start - VALUE_WIDTH;
        let [from, to] = span.map(|part| width * part.clamp(0.0, 1.0));
        card.text(0.0, &self.labels[index], MIST);
        card.block(Vec2::new(self.start, 4.0), Vec2::new(width, 8.0), TILE);
        card.block(Vec2::new(self.start + from, 4.0), Vec2::new(to - from, 8.0), color);
        card.text_on_the_right(value, if color == STONE { MIST } else { WHITE });
        card.advance(LINE - 1.0);
    }
}

fn write_branch(decision: &DecisionRecord, branch: usize, card: &mut Card) -> bool {
    let (chosen, chances) = (decision.discrete()[branch] as usize, decision.probabilities(branch));
    let mask = decision.mask(branch).unwrap_or_default();
    let chance = |choice: usize| chances.map_or(f32::from(choice == chosen), |it| it[choice]);
    let mut shown = Vec::from_iter(0..mask.len());
    let rank = |choice: usize| chance(choice) + f32::from(choice == chosen);
    shown.sort_by(|&a, &b| rank(b).total_cmp(&rank(a)));
    shown.truncate(MOST_CHOICES);
    shown.sort_unstable();

    let actions = decision.spec().actions();
    let title = actions.branch_name(branch).unwrap_or_else(|| format!("branch {branch}"));
    let aside = match actions.choice_name(branch, chosen) {
        Some(name) => format!("chose {name}"),
        None => format!("chose {chosen} of {}", mask.len()),
    };
    if !heading(&title, &aside, LINE * shown.len() as f32, card) {
        return false;
    }
    let label =
        |&choice: &usize| actions.choice_name(branch, choice).unwrap_or_else(|| choice.to_string());
    let bars = Bars::new(shown.iter().map(label));
    for (index, &choice) in shown.iter().enumerate() {
        let value = match chances {
            _ if !mask[choice] => "masked".into(),
            Some(_) => format!("{:.1}%", 100.0 * chance(choice)),
            None => String::new(),
        };
        let color = if choice == chosen { AMBER } else { STONE };
        bars.write(index, [0.0, chance(choice)], color, &value, card);
    }
    true
}

/// A field, or the continuous actions.
struct Values<'a> {
    title: &'a str,
    dims: &'a [usize],
    values: &'a [f32],
    color: Rgba,
    /// The full name of a value, if it has one.
    name: &'a dyn Fn(usize) -> Option<String>,
}

impl Values<'_> {
    /// Returns whether there was room.
    fn write(&self, card: &mut Card) -> bool {
        let shape = Vec::from_iter(self.dims.iter().map(usize::to_string)).join(" x ");
        let largest = self.values.iter().fold(1.0, |most, value| value.abs().max(most));
        if self.values.len() <= MOST_NUMBERS {
            self.write_bars(&shape, largest, card)
        } else {
            self.write_cells(&shape, largest, card)
        }
    }

    fn write_bars(&self, shape: &str, largest: f32, card: &mut Card) -> bool {
        if !heading(self.title, shape, LINE * self.values.len() as f32, card) {
            return false;
        }
        let label = |index: usize| (self.name)(index).unwrap_or_else(|| index.to_string());
        let bars = Bars::new((0..self.values.len()).map(label));
        for (index, &value) in self.values.iter().enumerate() {
            bars.write(index, [0.5, 0.5 + 0.5 * value / largest], self.color, &number(value), card);
        }
        true
    }

    /// Zero is dark. The brightest is 1, or the largest value if that is more. A line below names
    /// the cell under the mouse, or else the first that is not zero.
    fn write_cells(&self, shape: &str, largest: f32, card: &mut Card) -> bool {
        // Channels lie side by side, a table keeps its rows, and anything else wraps like text.
        let values = &self.values[..self.values.len().min(MOST_CELLS)];
        let (planes, columns) = match *self.dims {
            [planes, _, columns] if planes * (columns + 1) <= WIDTH as usize => (planes, columns),
            [rows, columns] if rows <= 24 && columns <= 64 => (1, columns),
            _ => (1, values.len().min((values.len() as f32 * 5.0).sqrt().max(27.0) as usize)),
        };
        let plane = self.dims.iter().product::<usize>() / planes;
        let rows = plane.min(values.len()).div_ceil(columns);
        let side = (WIDTH / (planes * (columns + 1) - 1) as f32).min(14.0).min(140.0 / rows as f32);
        let (side, gap) = if side >= 4.0 { (side.floor(), 1.0) } else { (side, 0.0) };
        if !heading(self.title, shape, side * rows as f32, card) {
            return false;
        }
        let mut named = values.iter().position(|&value| value != 0.0).unwrap_or(0);
        for (index, &value) in values.iter().enumerate() {
            let (within, left) = (index % plane, index / plane * (columns + 1));
            let cell = Vec2::new((left + within % columns) as f32, (within / columns) as f32);
            let corner = side * cell + 2.0 * Vec2::Y;
            let tint = mix(TILE, if value < 0.0 { RED } else { self.color }, value.abs() / largest);
            card.block(corner, Vec2::splat(side - gap), tint);
            if card.is_pointed_at(corner, Vec2::splat(side)) {
                named = index;
            }
        }
        card.advance(side * rows as f32 + 2.0);
        if let Some(name) = (self.name)(named) {
            card.row(&name, &number(values[named]));
        }
        true
    }
}
