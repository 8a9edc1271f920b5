//! The same world gives the same bits, whatever the threads, the order of spawning, or the CPU.

use crate::harness::{Harness, watcher};
use crate::worlds::{AGENTS, LISTED, Scene, scene};
use bevy_ecs::prelude::*;
use throng::Sensor;
use throng_sensors::*;

/// A hash of every thing's row, with all of them agents.
fn checksum(scene: &Scene, sensor: impl Sensor, workers: usize, is_reversed: bool) -> u64 {
    let mut harness = Harness::with(World::new(), workers, sensor, |behavior| behavior);
    let mut scene = scene.clone();
    for (id, thing) in scene.things.iter_mut().enumerate() {
        thing.tie_break = id as u64;
        thing.is_stationary ^= is_reversed;
    }
    if is_reversed {
        scene.things.reverse();
    }
    let mut entities = scene.spawn(&mut harness.world);
    for &entity in &entities[AGENTS..] {
        harness.world.entity_mut(entity).insert(watcher());
    }
    if is_reversed {
        entities.reverse();
    }
    let rows = harness.rows(&entities).concat();
    rows.iter().fold(0, |hash: u64, value| {
        (hash.rotate_left(5) ^ u64::from(value.to_bits())).wrapping_mul(0x100_0000_01b3)
    })
}

fn checksums(workers: usize, is_reversed: bool) -> [u64; 6] {
    use EntityFeature::{Distance, Heading, Position};
    let rays = || RaySettings::default().tags(LISTED).end_offset(-1.0);
    let grid = || GridSettings::default().tags(LISTED).cells([5, 5]).half_height(1.0);
    let list = || EntityListSettings::default().features([Position, Distance, Heading]);
    let mut sums = [0_u64; 6];
    for is_exact in [false, true] {
        let [flat, deep] = [true, false].map(|is_planar| scene(1, is_planar, is_exact, 700, 2.5));
        let each = [
            checksum(&flat, RaySensor2d::new(rays()).unwrap(), workers, is_reversed),
            checksum(&deep, RaySensor3d::new(rays()).unwrap(), workers, is_reversed),
            checksum(&flat, GridSensor2d::new(grid()).unwrap(), workers, is_reversed),
            checksum(&deep, GridSensor3d::new(grid()).unwrap(), workers, is_reversed),
            checksum(&flat, EntityListSensor2d::new(list()).unwrap(), workers, is_reversed),
            checksum(&deep, EntityListSensor3d::new(list()).unwrap(), workers, is_reversed),
        ];
        sums.iter_mut().zip(each).for_each(|(sum, one)| *sum ^= one);
    }
    sums
}

#[test]
fn threads_and_the_order_of_spawning_change_no_bit() {
    let plain = checksums(0, false);
    assert_eq!(checksums(2, false), plain);
    assert_eq!(checksums(1, true), plain);
}

#[test]
fn every_cpu_gives_the_same_bits() {
    let hash = checksums(0, false).into_iter().fold(0, |all, one| all ^ one);
    assert_eq!(
        hash, 870_899_303_184_588_211,
        "if the sensors' arithmetic was changed on purpose, pin the new value"
    );
}
