//! An agent with a `LastDecision` shows what its policy saw and chose.

use crate::game::{Game, MODES, Tag, echo, echoing, workers};
use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use throng::DecisionRecord;
use throng::prelude::*;

impl Game {
    fn mark(&mut self, id: u64) {
        let entity = self.entity(id);
        self.world().entity_mut(entity).insert(LastDecision::default());
    }

    fn last(&self, id: u64) -> Option<DecisionRecord> {
        self.app.world().get::<LastDecision>(self.entity(id)).unwrap().get().cloned()
    }
}

#[test]
fn the_record_is_that_of_the_held_action_and_marking_changes_no_action() {
    for (count, latency) in MODES {
        let start = || Game::new(workers(count), echoing().every(2).latency(latency), 700);
        let (mut game, mut unmarked) = (start(), start());
        let marked = [0, 299, 300, 699];
        marked.into_iter().for_each(|id| game.mark(id));
        for _ in 0..8 {
            let actions = game.tick();
            assert_eq!(actions, unmarked.tick());
            for id in marked {
                let record = game.last(id);
                assert_eq!(record.is_some(), actions.contains_key(&id));
                let Some(record) = record else { continue };
                let observed = actions[&id].observed;
                assert_eq!(record.continuous(), actions[&id].continuous);
                assert_eq!(record.observation("who").unwrap(), [id as f32, observed as f32]);
                let ticks = (record.observed_tick(), record.landed_tick());
                assert_eq!(ticks, (observed, observed + u64::from(latency)));
            }
        }
        assert!(marked.iter().all(|&id| game.last(id).is_some()));
    }
}

#[test]
fn a_batch_in_flight_is_credited_to_the_policy_that_it_started_on() {
    let mut game = Game::new(workers(1), echoing().every(2).latency(2), 1);
    game.mark(0);
    game.tick();
    game.set_policy("default", RandomPolicy).unwrap();
    for expected in [("echo", 1), ("random", 2)] {
        game.ticks(2);
        let record = game.last(0).unwrap();
        assert_eq!((record.policy(), record.policy_version()), expected);
    }
    assert_eq!(game.engine().policy_version(game.behavior, "default"), Some(2));
}

#[test]
fn a_mark_follows_its_entity_and_not_its_slot() {
    let mut game = Game::new(workers(0), echoing().latency(1), 3);
    (0..3).for_each(|id| game.mark(id));
    game.ticks(2);
    game.despawn([0]);
    let (agent, entity) = (Agent::of(game.behavior), game.entity(1));
    game.world().spawn((LastDecision::default(), agent, AgentSetup::default().id(9), Tag(9)));
    let unmarked = game.world().entity_mut(entity).take::<LastDecision>().unwrap();
    game.tick();
    assert!(game.last(9).is_none());
    game.ticks(2);
    game.world().entity_mut(entity).insert(unmarked);
    for (id, tick) in [(9, 5.0), (2, 5.0), (1, 2.0)] {
        assert_eq!(game.last(id).unwrap().observation("who").unwrap(), [id as f32, tick]);
    }
}

#[test]
fn a_lost_decision_leaves_the_last_one() {
    let mut game = Game::new(workers(0), echoing().policy(echo()), 1);
    game.mark(0);
    game.tick();
    let broken = Scripted::new("broken", |decision| decision.continuous[0] = f32::NAN);
    game.set_policy("default", broken).unwrap();
    game.tick();
    assert_eq!((game.stats().faults, game.last(0).unwrap().landed_tick()), (1, 2));
}

#[test]
fn a_model_shows_its_probabilities_with_nothing_declared() {
    struct Eye;
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../policies/tests/fixtures/visual.onnx");
    let model = Model::load(path).unwrap();
    let behavior = Behavior::from_spec("Eye", model.spec()).policy(model).greedy(true);
    let mut app = App::new();
    app.add_plugins(ThrongPlugin::new(workers(0))).add_behavior::<Eye>(behavior).unwrap();
    app.add_systems(Observe, |mut rows: Observations<Eye>, tags: Query<&Tag>| {
        for field in ["image", "state"] {
            rows.write(field, &tags, |tag, cursor| cursor.rest().fill(tag.0 as f32 / 50.0));
        }
        rows.mask(&tags, |tag, mask| _ = mask.block(0, tag.0 as usize % 3));
    });
    let eye = |id| (Agent::<Eye>::default(), Tag(id), LastDecision::default());
    app.world_mut().spawn_batch((0..100).map(eye));
    (0..2).for_each(|_| app.world_mut().run_schedule(FixedUpdate));
    let mut eyes = app.world_mut().query::<(&Tag, &LastDecision)>();
    for (tag, last) in eyes.iter(app.world()) {
        let (record, blocked) = (last.get().unwrap(), tag.0 as usize % 3);
        assert_eq!(record.mask(0).unwrap(), [0, 1, 2].map(|choice| choice != blocked));
        assert_eq!(record.probabilities(0).unwrap()[blocked], 0.0);
        for (branch, &choice) in record.discrete().iter().enumerate() {
            let chances = record.probabilities(branch).unwrap();
            assert!((chances.iter().sum::<f32>() - 1.0).abs() < 1e-5);
            assert!(chances.iter().all(|&chance| chance <= chances[choice as usize]));
        }
        assert_eq!((record.probabilities(2), record.value()), (None, None));
        let text = record.to_string();
        assert!(text.contains("saw `image`") && text.contains(&format!("blocked {blocked}")));
    }
}

#[test]
fn a_script_shows_stacked_frames_and_its_value_but_no_probabilities() {
    let script = Scripted::new("sure", |decision| decision.extras[0] = 0.5);
    let behavior = Behavior::new("Sure").field("who", 2).stack("who", 2).discrete_actions([2]);
    let mut game = Game::new(workers(0), behavior.extra("value", 1).policy(script), 5);
    game.mark(4);
    game.ticks(2);
    let record = game.last(4).unwrap();
    let fields =
        Vec::from_iter(record.observations().map(|(field, values)| (field.name(), values)));
    assert_eq!(fields, [("who", &[4.0, 2.0, 4.0, 3.0][..])]);
    assert_eq!((record.value(), record.probabilities(0)), (Some(0.5), None));
}
