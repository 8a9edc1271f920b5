//! The graph of what each tick took from the frame.

use super::playback::{REMEMBERED_TICKS, TickCost};
use super::sheet::{CHARACTER, Card, LINE, WIDTH};
use crate::drawing::palette::{AMBER, BLUE, MIST, NIGHT, Rgba, STONE, TILE, VIOLET, WHITE};
use bevy_math::Vec2;
use std::collections::VecDeque;

const HEIGHT: f32 = 84.0;
/// In the order of [`TickCost::parts`].
const PARTS: [(&str, Rgba); 4] =
    [("policy", AMBER), ("observe", BLUE), ("engine", VIOLET), ("scene", STONE)];
/// So many of the tallest bars may be cut off, so that one hiccup does not flatten the rest.
const OUTLIERS: usize = 2;

pub(super) fn write(costs: &VecDeque<TickCost>, card: &mut Card) {
    let mut totals: Vec<f32> = costs.iter().map(TickCost::total).collect();
    totals.sort_by(|a, b| b.total_cmp(a));
    let mean = totals.iter().sum::<f32>() / totals.len().max(1) as f32;
    let worst = totals.first().copied().unwrap_or(0.0);
    card.row("ms a tick", &format!("mean {mean:.2}  max {worst:.2}"));
    card.advance(3.0);

    let top = round_up(1.1 * totals.get(OUTLIERS).copied().unwrap_or(worst));
    card.block(Vec2::ZERO, Vec2::new(WIDTH, HEIGHT), NIGHT);
    for y in [0.0, 0.5 * HEIGHT] {
        card.block(Vec2::Y * y, Vec2::new(WIDTH, 1.0), TILE);
    }
    let width = WIDTH / REMEMBERED_TICKS as f32;
    for (age, cost) in costs.iter().rev().enumerate() {
        let (x, mut floor) = (WIDTH - width * (age + 1) as f32, HEIGHT);
        for (part, (_, color)) in cost.parts.into_iter().zip(PARTS).rev() {
            let height = (part / top * HEIGHT).min(floor);
            floor -= height;
            card.block(Vec2::new(x, floor), Vec2::new(width, height), color);
        }
        if cost.is_switch {
            card.block(Vec2::X * x, Vec2::new(1.0, HEIGHT), WHITE);
        }
    }
    let scale = format!("{top}");
    card.block(Vec2::Y, Vec2::new(CHARACTER * scale.len() as f32 + 6.0, LINE - 1.0), NIGHT);
    card.text(3.0, &scale, MIST);
    card.advance(HEIGHT + 5.0);

    let mut x = 0.0;
    for (name, color) in PARTS {
        card.block(Vec2::new(x, 4.0), Vec2::splat(8.0), color);
        card.text(x + 12.0, name, MIST);
        x += CHARACTER * name.len() as f32 + 23.0;
    }
    card.advance(LINE);
}

/// The next of 0.01, 0.02, 0.05, 0.1 and so on.
fn round_up(milliseconds: f32) -> f32 {
    let hundredths = (0..8).flat_map(|power| [1, 2, 5].map(|step| step * 10_u32.pow(power)));
    hundredths.map(|it| it as f32 / 100.0).find(|&top| top >= milliseconds).unwrap_or(milliseconds)
}
