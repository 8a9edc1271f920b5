//! `forage`: its scores, its births and deaths, and what its file sets.

use crate::support::*;
use bevy_ecs::prelude::*;
use bevy_math::Vec2;
use bevy_transform::components::Transform;
use std::collections::BTreeSet;
use throng_scenes::Simulation;
use throng_sensors::Tag;

fn positions(simulation: &mut Simulation, tag: &str) -> Vec<(Entity, Vec2)> {
    let world = simulation.world_mut();
    let mut bodies = world.query::<(Entity, &Tag, &Transform)>();
    let tagged = bodies.iter(world).filter(|body| *body.1 == Tag::new(tag));
    tagged.map(|(entity, _, place)| (entity, place.translation.truncate())).collect()
}

#[test]
fn the_script_lives_to_old_age_random_starves_and_the_trained_policy_is_near_the_script() {
    let [scripted, random, trained] = ["scripted", "random", "default"]
        .map(|policy| run(&format!("forage --agents 90 --ticks 1001 --policy {policy}")));
    assert!(reward(&scripted) > 10.0 && win_rate(&scripted) > 0.9, "{scripted}");
    assert!(reward(&random) < 1.0 && win_rate(&random) < 0.05, "{random}");
    let gap = reward(&scripted) - reward(&random);
    assert!(reward(&trained) >= reward(&random) + 0.7 * gap, "{trained}");
}

#[test]
fn the_dead_are_despawned_and_as_many_are_born() {
    let mut scene = scene("forage", 30, 120);
    scene.set("forager.hunger", "0.02").unwrap();
    scene.set("food.energy", "0").unwrap();
    let mut simulation = Simulation::new(&scene).unwrap();
    let founders = positions(&mut simulation, "forager");
    let mut lives = Vec::new();
    for _ in 0..120 {
        simulation.tick();
        lives.extend(simulation.episodes());
        assert_eq!(positions(&mut simulation, "forager").len(), 30);
    }
    assert!(founders.iter().all(|&(entity, _)| simulation.world_mut().get_entity(entity).is_err()));
    assert!(lives.iter().all(|life| !life.is_win && life.episode.ticks <= 51));
    let ids = BTreeSet::from_iter(lives.iter().map(|life| life.episode.agent_id));
    assert_eq!(ids.len(), lives.len(), "no id is used twice");
    let of_one = lives.iter().filter(|life| life.agent == 7).map(|life| life.number);
    assert!(of_one.take(2).eq(0..2));
}

#[test]
fn foragers_stay_inside_the_walls_and_outside_the_obstacles() {
    let mut scene = scene("forage", 40, 1);
    let obstacles = "[Circle(at: (5, 5), radius: 4), Rectangle(at: (14, 13), size: (8, 10))]";
    scene.set("patch.obstacles", obstacles).unwrap();
    scene.options.policy = throng_scenes::PolicyChoice::Random;
    let (mut simulation, mut nearest) = (Simulation::new(&scene).unwrap(), [f32::MAX; 3]);
    for _ in 0..300 {
        simulation.tick();
        for (_, position) in positions(&mut simulation, "forager") {
            let local = position % 20.0;
            let outside = (local - Vec2::new(14.0, 13.0)).abs() - Vec2::new(4.0, 5.0);
            let gaps = [
                position.min(40.0 - position).min_element(),
                local.distance(Vec2::splat(5.0)) - 4.0,
                outside.max(Vec2::ZERO).length(),
            ];
            nearest = [0, 1, 2].map(|kind| nearest[kind].min(gaps[kind]));
        }
    }
    assert!(nearest.iter().all(|gap| (gap - 0.3).abs() < 1e-3), "{nearest:?}");
}

#[test]
fn the_meadow_grows_with_the_crowd() {
    let measure = |agents| {
        let mut simulation = Simulation::new(&scene("forage", agents, 7)).unwrap();
        let report = simulation.run(|_| {});
        assert!(report.faults == 0 && report.decisions >= agents as u64);
        let foragers = positions(&mut simulation, "forager");
        let size = foragers.iter().fold(Vec2::ZERO, |size, &(_, position)| size.max(position));
        [size.element_product(), positions(&mut simulation, "food").len() as f32]
            .map(|total| total / agents as f32)
    };
    for [area, food] in [1000, 20_000].map(measure) {
        assert!((area / 40.0 - 1.0).abs() < 0.05, "{area}");
        assert!((food / (2.5 * 0.75) - 1.0).abs() < 0.05, "{food}");
    }
}

#[test]
fn the_file_sets_the_sensors_and_the_script_follows_them() {
    let mut scene = scene("forage", 40, 301);
    scene.options.policy = throng_scenes::PolicyChoice::Scripted;
    for (key, value) in [
        (
            "rays",
            r#"(tags: ["obstacle", "forager", "food"], rays_per_side: 6, alternating: false)"#,
        ),
        ("grid", r#"(tags: ["food"], cells: (3, 4), encoding: Counting)"#),
        ("food.poison", "0"),
        ("episode_ticks", "300"),
    ] {
        scene.set(key, value).unwrap();
    }
    let mut simulation = Simulation::new(&scene).unwrap();
    let engine = simulation.engine();
    let spec = engine.spec(engine.behaviors().next().unwrap()).unwrap();
    assert_eq!(spec.observations().to_string(), "`rays` [65], `grid` [1, 3, 4], `self` [2]");
    assert_eq!(spec.actions().to_string(), "2 continuous and discrete branches [2]");
    assert!(simulation.run(|_| {}).mean_episode_reward.unwrap() > 4.0);
}

#[test]
fn nonsense_in_its_parameters_is_refused_with_its_place() {
    let folder = Folder::new();
    for (parameters, place, cause) in [
        ("rays: (radius: -1)", "2:16:", "from 0 to 1000000"),
        ("rays: (lenght: 3)", "2:8:", "did you mean `length`?"),
        (r#"grid: (tags: ["fod"])"#, "2:14:", "unknown tag `fod`; did you mean `food`?"),
        ("grid: (encoding: Countng)", "2:18:", "did you mean `Counting`?"),
        ("food: (radius: -0.5)", "2:16:", "from 0 to 1000"),
        ("food: (plots: 100)", "2:15:", "a plot is 0.2 wide, but must be at least 1.4"),
        ("patch: (obstacles: [\nCircel(at: (1, 1), radius: 1)])", "3:1:", "did you mean `Circle`?"),
        ("patch: (obstacles: [\nCircle(at: (5, 5), radius: -1)])", "3:", "from 0 to 1000"),
        ("patch: (obstacles: [Circle(at: (1, 1), radius: 1)])", "2:20:", "obstacle 1 must lie"),
        ("patch: (side: 1000, agents: 1), food: (plots: 500)", "2:29:", "the limits are"),
    ] {
        let file = format!("(version: 1, scene: \"forage\", parameters: (\n{parameters}))");
        folder.write("bad.ron", file).refuses("run bad.ron", &[&format!("bad.ron:{place}"), cause]);
    }
}
