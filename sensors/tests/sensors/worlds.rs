//! Random worlds, as plain data that both the sensors and the brute force can read.

use crate::harness::watcher;
use bevy_ecs::prelude::*;
use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;
use proptest::prelude::*;
use throng_sensors::*;

pub(crate) const TAGS: [&str; 3] = ["food", "wall", "agent"];
/// What the sensors list: not all tags, and not in their order above.
pub(crate) const LISTED: [&str; 2] = ["wall", "food"];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Thing {
    pub(crate) geometry: Geometry,
    pub(crate) transform: Transform,
    pub(crate) tag: &'static str,
    pub(crate) layers: u32,
    pub(crate) arena: u32,
    pub(crate) tie_break: u64,
    pub(crate) is_stationary: bool,
}

impl Thing {
    pub(crate) fn slot(&self) -> Option<usize> {
        LISTED.iter().position(|listed| *listed == self.tag)
    }

    pub(crate) fn labels(&self) -> impl Bundle {
        (self.transform, Tag::new(self.tag), Arena(self.arena), TieBreak(self.tie_break))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Scene {
    pub(crate) is_planar: bool,
    /// All numbers are small multiples of a half and nothing is turned but by 180 degrees. Then
    /// arithmetic is exact, and ties, tangents and shared edges are common.
    pub(crate) is_exact: bool,
    /// The first [`AGENTS`] are agents.
    pub(crate) things: Vec<Thing>,
}

pub(crate) const AGENTS: usize = 6;

impl Scene {
    /// Returns the entity of each thing.
    pub(crate) fn spawn(&self, world: &mut World) -> Vec<Entity> {
        let spawn = |(index, thing): (usize, &Thing)| {
            let shape = Detectable::try_from(thing.geometry).unwrap();
            let mut entity = world.spawn((shape, Layers(thing.layers), thing.labels()));
            if thing.is_stationary {
                entity.insert(Stationary);
            }
            if index < AGENTS {
                entity.insert((watcher(), Readings::default()));
            }
            entity.id()
        };
        self.things.iter().enumerate().map(spawn).collect()
    }

    /// What an agent may see on these layers, with each one's index.
    pub(crate) fn visible_to(
        &self,
        agent: usize,
        layers: u32,
    ) -> impl Iterator<Item = (usize, &Thing)> {
        let arena = self.things[agent].arena;
        self.things.iter().enumerate().filter(move |(index, thing)| {
            *index != agent && thing.arena == arena && thing.layers & layers != 0
        })
    }
}

/// SplitMix64. Worlds come from a seed, since shrinking hundreds of bodies one by one takes too long.
pub(crate) struct Dice(pub(crate) u64);

impl Dice {
    pub(crate) fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % count as u64) as usize
    }

    fn between(&mut self, low: f32, high: f32, is_exact: bool) -> f32 {
        let value = low + (high - low) * (self.below(1 << 20) as f32 / (1 << 20) as f32);
        if is_exact { (2.0 * value).round() / 2.0 } else { value }
    }

    fn vector(&mut self, low: f32, high: f32, is_exact: bool) -> Vec3 {
        Vec3::from([(); 3].map(|()| self.between(low, high, is_exact)))
    }

    fn geometry(&mut self, is_planar: bool, is_exact: bool) -> Geometry {
        let largest = if self.below(25) == 0 { 16.0 } else { 1.6 };
        let radius = self.between(0.1, largest / 2.0, is_exact);
        let size = self.vector(0.3, largest, is_exact);
        let from = self.vector(-1.0, 1.0, is_exact);
        let along = if is_exact { Vec3::AXES[self.below(3)] } else { Vec3::ONE };
        let to = from + along * self.vector(-largest, largest, is_exact);
        let thickness = self.between(0.1, 0.6, is_exact);
        match (is_planar, self.below(3)) {
            (true, 0) => Geometry::Circle { radius },
            (true, 1) => Geometry::Rectangle { size: size.truncate().into() },
            (true, _) => Geometry::Segment {
                from: from.truncate().into(),
                to: to.truncate().into(),
                radius: thickness * self.below(2) as f32,
            },
            (false, 0) => Geometry::Sphere { radius },
            (false, 1) => Geometry::Cuboid { size: size.into() },
            (false, _) => Geometry::Capsule { from: from.into(), to: to.into(), radius: thickness },
        }
    }

    fn rotation(&mut self, is_planar: bool, is_exact: bool) -> Quat {
        let [x, y, z, w] = if is_exact {
            let one = if is_planar { 2 + self.below(2) } else { self.below(4) };
            [0, 1, 2, 3].map(|part| f32::from(part == one))
        } else {
            [0, 1, 2, 3]
                .map(|part| self.between(-1.0, 1.0, false) * f32::from(!is_planar || part > 1))
        };
        let length = (x * x + y * y + z * z + w * w).sqrt();
        Quat::from_xyzw(x / length, y / length, z / length, w / length)
    }
}

/// `room` is the side of the square or cube that each thing has to itself.
pub(crate) fn scene(seed: u64, is_planar: bool, is_exact: bool, count: usize, room: f32) -> Scene {
    let dice = &mut Dice(seed);
    let side = room * if is_planar { (count as f32).sqrt() } else { libm::cbrtf(count as f32) };
    let (arenas, has_strays) = (1 + dice.below(2), dice.below(3) == 0);
    let thing = |index| {
        let mut translation = dice.vector(-side / 2.0, side / 2.0, is_exact);
        // Far-off bodies make the index wrap around.
        if has_strays && index >= AGENTS && dice.below(20) == 0 {
            translation += 1e4 * dice.vector(-5.0, 5.0, true);
        }
        let scale = match dice.below(6) {
            0 if is_exact => Vec3::splat(2.0),
            0 => dice.vector(0.5, 2.0, false),
            1 => Vec3::new(-1.0, 1.0, 1.0),
            _ => Vec3::ONE,
        };
        Thing {
            geometry: dice.geometry(is_planar, is_exact),
            transform: Transform {
                translation,
                rotation: dice.rotation(is_planar, is_exact),
                scale,
            },
            tag: TAGS[dice.below(3)],
            layers: 1 + dice.below(3) as u32,
            arena: 7 * dice.below(arenas) as u32,
            tie_break: dice.below(2) as u64,
            is_stationary: dice.below(4) == 0,
        }
    };
    Scene { is_planar, is_exact, things: (0..count).map(thing).collect() }
}

/// The arguments of [`scene`]: from a handful of things that overlap to a wide, thin crowd.
pub(crate) fn recipes() -> impl Strategy<Value = (u64, bool, bool, usize, f32)> {
    let count = prop_oneof![AGENTS..40_usize, 40..900_usize];
    (any::<u64>(), any::<bool>(), any::<bool>(), count, prop_oneof![0.7..2.0_f32, 2.0..8.0_f32])
}
