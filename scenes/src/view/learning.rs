//! The learning curve of `--learn`.

use super::sheet::{CHARACTER, Card, LINE, WIDTH};
use crate::drawing::palette::{GREEN, MIST, NIGHT};
use bevy_math::Vec2;
use throng::Engine;

const HEIGHT: f32 = 84.0;
const THICKNESS: f32 = 2.0;

/// The first behaviour's mean reward for a decision, at each of its updates.
#[derive(Default)]
pub(super) struct LearningCurve {
    rewards: Vec<f32>,
    is_frozen: bool,
}

impl LearningCurve {
    /// Call it after every tick.
    pub(super) fn follow(&mut self, engine: &Engine) {
        let first = engine.behaviors().next();
        let Some(progress) = first.and_then(|id| engine.learning_progress(id)) else { return };
        if progress.updates > self.rewards.len() as u64 {
            self.rewards.extend(progress.mean_reward);
        }
        self.is_frozen = progress.is_frozen;
    }

    pub(super) fn write(&self, card: &mut Card) {
        let updates = self.rewards.len();
        card.row(
            "updates",
            &format!("{updates}{}", if self.is_frozen { ", then it failed" } else { "" }),
        );
        card.row(
            "reward a decision",
            &self.rewards.last().map_or("-".into(), |it| format!("{it:.4}")),
        );
        card.advance(3.0);
        card.block(Vec2::ZERO, Vec2::new(WIDTH, HEIGHT), NIGHT);
        if updates >= 2 {
            self.draw(card);
        }
        card.advance(HEIGHT + 2.0);
    }

    /// A card has only blocks, so each pixel's column joins the heights on its two sides.
    fn draw(&self, card: &mut Card) {
        let low = self.rewards.iter().copied().fold(f32::INFINITY, f32::min);
        let high = self.rewards.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let last = self.rewards.len() - 1;
        let height_at = |x: f32| {
            let place = x / WIDTH * last as f32;
            let index = (place as usize).min(last - 1);
            let [before, after] = [self.rewards[index], self.rewards[index + 1]];
            let reward = before + (after - before) * (place - index as f32);
            (high - reward) / (high - low).max(f32::MIN_POSITIVE) * (HEIGHT - THICKNESS)
        };
        for x in (0..WIDTH as usize).map(|x| x as f32) {
            let (left, right) = (height_at(x), height_at(x + 1.0));
            card.block(
                Vec2::new(x, left.min(right)),
                Vec2::new(1.0, (left - right).abs() + THICKNESS),
                GREEN,
            );
        }
        card.text(3.0, &format!("{high:.3}"), MIST);
        let low = format!("{low:.3}");
        card.advance(HEIGHT - LINE);
        card.text(WIDTH - 3.0 - CHARACTER * low.len() as f32, &low, MIST);
        card.advance(LINE - HEIGHT);
    }
}
