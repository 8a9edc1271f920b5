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
const BAR_START: f32 = 4.0 * CHARACTER;
const BAR_WIDTH: f32 = WIDTH - BAR_START - 8.0 * CHARACTER;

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
    let continuous = decision.continuous();
    let mut fits = continuous.is_empty()
        || write_values("continuous actions", &[continuous.len()], continuous, AMBER, card);
    for branch in 0..decision.discrete().len() {
        fits = fits && write_branch(decision, branch, card);
    }
    let write_field = |(field, values): (&Field, &[f32])| {
        write_values(field.name(), field.shape().dims(), values, BLUE, card)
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

/// A line with a bar that covers `span` of the track.
fn bar(index: usize, span: [f32; 2], color: Rgba, value: &str, card: &mut Card) {
    let [from, to] = span.map(|part| BAR_WIDTH * part.clamp(0.0, 1.0));
    card.text(0.0, &index.to_string(), MIST);
    card.block(Vec2::new(BAR_START, 4.0), Vec2::new(BAR_WIDTH, 8.0), TILE);
    card.block(Vec2::new(BAR_START + from, 4.0), Vec2::new(to - from, 8.0), color);
    card.text_on_the_right(value, if color == STONE { MIST } else { WHITE });
    card.advance(LINE - 1.0);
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

    let aside = format!("chose {chosen} of {}", mask.len());
    if !heading(&format!("branch {branch}"), &aside, LINE * shown.len() as f32, card) {
        return false;
    }
    for choice in shown {
        let value = match chances {
            _ if !mask[choice] => "masked".into(),
            Some(_) => format!("{:.1}%", 100.0 * chance(choice)),
            None => String::new(),
        };
        bar(
            choice,
            [0.0, chance(choice)],
            if choice == chosen { AMBER } else { STONE },
            &value,
            card,
        );
    }
    true
}

/// Zero is dark. The brightest is 1, or the largest value if that is more.
fn write_values(name: &str, dims: &[usize], values: &[f32], color: Rgba, card: &mut Card) -> bool {
    let shape = Vec::from_iter(dims.iter().map(usize::to_string)).join(" x ");
    let largest = values.iter().fold(1.0, |most, value| value.abs().max(most));
    if values.len() <= MOST_NUMBERS {
        let fits = heading(name, &shape, LINE * values.len() as f32, card);
        for (index, &value) in values.iter().enumerate().filter(|_| fits) {
            bar(index, [0.5, 0.5 + 0.5 * value / largest], color, &number(value), card);
        }
        return fits;
    }

    // Channels lie side by side, a table keeps its rows, and anything else wraps like text.
    let values = &values[..values.len().min(MOST_CELLS)];
    let (planes, columns) = match *dims {
        [planes, _, columns] if planes * (columns + 1) <= WIDTH as usize => (planes, columns),
        [rows, columns] if rows <= 24 && columns <= 64 => (1, columns),
        _ => (1, values.len().min((values.len() as f32 * 5.0).sqrt().max(27.0) as usize)),
    };
    let plane = dims.iter().product::<usize>() / planes;
    let rows = plane.min(values.len()).div_ceil(columns);
    let side = (WIDTH / (planes * (columns + 1) - 1) as f32).min(14.0).min(140.0 / rows as f32);
    let (side, gap) = if side >= 4.0 { (side.floor(), 1.0) } else { (side, 0.0) };
    let fits = heading(name, &shape, side * rows as f32, card);
    for (index, &value) in values.iter().enumerate().filter(|_| fits) {
        let (within, left) = (index % plane, index / plane * (columns + 1));
        let cell = Vec2::new((left + within % columns) as f32, (within / columns) as f32);
        let tint = mix(TILE, if value < 0.0 { RED } else { color }, value.abs() / largest);
        card.block(side * cell + 2.0 * Vec2::Y, Vec2::splat(side - gap), tint);
    }
    card.advance(if fits { side * rows as f32 + 2.0 } else { 0.0 });
    fits
}
