//! How much of the index a query reads, wherever the bodies are.

use super::bodies::Identity;
use super::body_set::{BodySet, Room};
use crate::{Arena, Bounds, Pose, Tag};
use bevy_ecs::entity::Entity;
use bevy_math::Vec3;
use throng::policies::Draws;
use throng::{Pool, View};

fn capture(places: &[Vec3]) -> BodySet {
    let mut set = BodySet::default();
    set.capture(Room::default(), places.len(), |bodies| {
        for &position in places {
            let pose = Pose { position, ..Pose::default() };
            let identity = Identity {
                entity: Entity::PLACEHOLDER,
                tag: Tag::NONE,
                layers: 1,
                arena: Arena(0),
            };
            bodies.push_round(identity, pose, 0.5);
        }
    });
    set
}

/// Bodies that are spread evenly over a box.
fn town(count: usize, corner: Vec3, size: Vec3, seed: u64) -> Vec<Vec3> {
    let mut draws = Draws::new(seed);
    (0..count).map(|_| corner + size * Vec3::from([(); 3].map(|()| draws.uniform()))).collect()
}

/// The mean number of runs and slots that a query about one of `viewers` reads.
fn reads(places: &[Vec3], viewers: &[Vec3]) -> f64 {
    let set = capture(places);
    let store = set.store();
    let mut reads = 0;
    for &viewer in viewers {
        for group in store.groups_of(Arena(0)) {
            let bounds = Bounds::around(viewer, Vec3::splat(15.0));
            store.for_each_run::<false>(group, bounds, |slots| reads += 1 + slots.len());
        }
    }
    reads as f64 / viewers.len() as f64
}

#[test]
fn bodies_far_away_add_little_to_a_query() {
    for size in [Vec3::new(500.0, 500.0, 0.0), Vec3::new(500.0, 0.0, 500.0), Vec3::splat(200.0)] {
        let crowd = town(10_000, Vec3::ZERO, size, 1);
        let plain = reads(&crowd, &crowd);
        let far = Vec3::splat(-10_000.0);
        for (name, others) in [
            ("a heap", vec![far; 1000]),
            ("a loose heap", town(1000, far, Vec3::splat(0.1), 2)),
            ("a row", town(1000, far, Vec3::X * 1000.0, 3)),
            ("one far body", vec![Vec3::splat(1e15)]),
            ("the corners of the world", vec![Vec3::MIN, Vec3::MAX]),
            ("strays", town(100, Vec3::splat(-1e9), Vec3::splat(2e9), 4)),
        ] {
            let ratio = reads(&[&crowd[..], &others].concat(), &crowd) / plain;
            assert!(ratio < 1.5, "{name}, beside {size}: {ratio}");
        }
    }
}

#[test]
fn a_pool_that_is_mostly_parked_costs_no_more_than_its_share() {
    let crowd = town(2000, Vec3::ZERO, Vec3::new(220.0, 220.0, 0.0), 1);
    let parked = vec![Vec3::new(-10_000.0, -10_000.0, 0.0); 18_000];
    let ratio = reads(&[&crowd[..], &parked].concat(), &crowd) / reads(&crowd, &crowd);
    assert!(ratio < 1.5, "{ratio}");
}

#[test]
fn many_towns_far_apart_cost_about_as_much_as_one() {
    let size = Vec3::new(100.0, 100.0, 0.0);
    let corners = town(50, Vec3::ZERO, Vec3::new(1e6, 1e6, 0.0), 9);
    let towns = corners.iter().zip(0..).flat_map(|(&corner, seed)| town(400, corner, size, seed));
    let towns: Vec<_> = towns.collect();
    let ratio = reads(&towns, &towns) / reads(&towns[..400], &towns[..400]);
    assert!(ratio < 4.0, "{ratio}");
}

#[test]
fn sorting_in_steps_or_on_workers_gives_the_same_order() {
    let crowd = town(50_000, Vec3::ZERO, Vec3::splat(300.0), 5);
    let sorted_by = |workers| {
        let (set, pool) = (capture(&crowd), Pool::new(workers).unwrap());
        let (expected, mut steps) = (set.steps_left(), 0);
        while set.steps_left() > 0 {
            set.run_step(&pool);
            steps += 1;
        }
        assert!(
            workers > 0 || (expected..expected * 5 / 4).contains(&steps),
            "{steps}, {expected}"
        );
        let store = set.store();
        (store.starts.clone(), (0..crowd.len()).map(|slot| store.sphere(slot)).collect::<Vec<_>>())
    };
    assert!(sorted_by(0) == sorted_by(2));
}
