//! The parameters of `forage`, and the checks that span several of them.

use crate::file::numbers::{Count, Real, Ticks};
use crate::{Error, Launch};
use bevy_ecs::prelude::*;
use bevy_math::Vec2;
use serde::Deserialize;
use throng::policies::text;
use throng_sensors::{GridSettings, RaySettings};

pub(super) const FOOD: &str = "food";
pub(super) const POISON: &str = "poison";
pub(super) const OBSTACLE: &str = "obstacle";
pub(super) const FORAGER: &str = "forager";
/// Each forager is tested against every obstacle of its patch, on every tick.
const MOST_OBSTACLES: usize = 64;

type Length = Real<0, 1000>;

#[derive(Resource, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Forage {
    pub(super) patch: Patch,
    pub(super) food: Food,
    pub(super) forager: Body,
    pub(super) rays: RaySettings,
    pub(super) grid: GridSettings,
    pub(super) episode_ticks: Ticks,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Patch {
    pub(super) side: Real<1, 1000>,
    pub(super) agents: Count<1, 1_000_000>,
    pub(super) obstacles: Vec<Obstacle>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Food {
    pub(super) plots: Count<1, 1000>,
    pub(super) radius: Length,
    pub(super) poison: Real<0, 1>,
    pub(super) energy: Real<0, 1>,
    pub(super) regrow_ticks: Ticks,
    pub(super) wither_ticks: Ticks,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Body {
    pub(super) radius: Length,
    pub(super) speed: Real<0, 10>,
    pub(super) turn_degrees: Real<0, 180>,
    pub(super) hunger: Real<0, 1>,
    pub(super) sprint_speed: Real<1, 100>,
    pub(super) sprint_hunger: Real<1, 100>,
}

/// `at` is its middle, from the patch's lower left corner.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) enum Obstacle {
    Circle { at: [Length; 2], radius: Length },
    Rectangle { at: [Length; 2], size: [Length; 2] },
}

impl Obstacle {
    /// Either kind as a rounded box: its middle, half the size of its core, and its radius.
    pub(super) fn rounded_box(self) -> (Vec2, Vec2, f32) {
        let vector = |[x, y]: [Length; 2]| Vec2::new(x.0, y.0);
        match self {
            Self::Circle { at, radius } => (vector(at), Vec2::ZERO, radius.0),
            Self::Rectangle { at, size } => (vector(at), 0.5 * vector(size), 0.0),
        }
    }
}

impl Forage {
    pub(super) fn plot_side(&self) -> f32 {
        self.patch.side.0 / self.food.plots.0 as f32
    }

    /// How near a forager must come to a plant to eat it.
    pub(super) fn reach(&self) -> f32 {
        self.food.radius.0 + self.forager.radius.0
    }

    pub(super) fn check(&self, launch: &Launch) -> Result<(), Error> {
        const TAGS: [&str; 4] = [FOOD, POISON, OBSTACLE, FORAGER];
        for (key, tags) in [("rays.tags", &self.rays.tags), ("grid.tags", &self.grid.tags)] {
            if let Some(tag) = tags.iter().find(|tag| !TAGS.contains(&tag.as_str())) {
                return Err(launch.mistake(key, text::unknown("tag", tag, TAGS)));
            }
        }
        let (plot, needed) = (self.plot_side(), 2.0 * self.reach());
        if plot < needed {
            let cause = format!(
                "a plot is {plot} wide, but must be at least {needed}, \
                 which is twice `food.radius` and `forager.radius` together"
            );
            return Err(launch.mistake("food.plots", cause));
        }
        let (obstacles, side) = (&self.patch.obstacles, self.patch.side.0);
        if obstacles.len() > MOST_OBSTACLES {
            let cause = format!("{} are past the limit of {MOST_OBSTACLES}", obstacles.len());
            return Err(launch.mistake("patch.obstacles", cause));
        }
        for (number, obstacle) in (1..).zip(obstacles) {
            let (middle, core, radius) = obstacle.rounded_box();
            let margin = self.forager.radius.0;
            let extent = core + radius + margin;
            if (middle - extent).min_element() < 0.0 || (middle + extent).max_element() > side {
                let cause = format!(
                    "obstacle {number} must lie between 0 and `patch.side`, which is {side}, \
                     with {margin} to spare for a forager"
                );
                return Err(launch.mistake("patch.obstacles", cause));
            }
        }
        Ok(())
    }
}
