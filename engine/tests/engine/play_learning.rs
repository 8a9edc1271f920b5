//! Learning during play.

use bevy_app::{App, FixedUpdate};
use bevy_ecs::prelude::*;
use bevy_time::{TimePlugin, TimeUpdateStrategy};
use std::time::Duration;
use throng::policies::{Draws, ModelSource};
use throng::prelude::*;
use throng::{BehaviorId, Difficulty, Error, PlayLearner, PlayLearning, Settings};

const SMALL: &str =
    "(batch: 512, minibatch: 128, hidden: [16], discount: 0.5, learning_rate: 0.01)";
/// The model was trained in this game with `SMALL`, and the save goes on from it for five updates.
const MODEL: &[u8] = include_bytes!("../samples/namer.onnx");
const SAVE_OF_VERSION_1: &[u8] = include_bytes!("../samples/namer_version_1.learnt");

/// Is shown a side, and is paid for naming it with a choice and with a continuous action.
#[derive(Component, Default)]
#[require(Agent<Namer>)]
struct Namer {
    side: u32,
    last_side: u32,
    answers: u32,
}

#[derive(Resource, Clone, Copy, Default)]
struct Rules {
    is_reversed: bool,
    /// The side to name is the one that was shown before.
    needs_memory: bool,
    /// An episode is one answer, after which the agent is despawned.
    has_churn: bool,
    overflows: bool,
}

#[derive(Resource, Default)]
struct Tally {
    pay: f32,
    answers: u32,
}

fn observe(mut rows: Observations<Namer>, namers: Query<&Namer>) {
    rows.fill("side", &namers, |namer| 3.0 + namer.side as f32);
}

fn judge(
    mut agents: Agents,
    actions: Actions,
    rules: Res<Rules>,
    mut tally: ResMut<Tally>,
    mut commands: Commands,
    namers: Query<(Entity, &Agent<Namer>, &mut Namer)>,
) {
    for (entity, agent, mut namer) in namers {
        let Some(action) = actions.get(agent).filter(|action| action.is_new()) else { continue };
        let right = if rules.needs_memory { namer.last_side } else { namer.side }
            ^ u32::from(rules.is_reversed);
        let pay = f32::from(action.discrete()[0] == right)
            + f32::from((action.continuous()[0] > 0.0) == (right == 1));
        agents.reward(agent, if rules.overflows { f32::MAX * (pay - 1.0) } else { pay });
        tally.pay += pay;
        tally.answers += 1;
        let side = Draws::new(agents.id(agent).unwrap()).fork(agents.tick()).index(2) as u32;
        *namer = Namer { side, last_side: namer.side, answers: namer.answers + 1 };
        if rules.has_churn {
            commands.entity(entity).despawn();
            commands.spawn(Namer { side, ..Namer::default() });
        } else if namer.answers == 8 {
            *namer = Namer::default();
            agents.end_episode(agent);
        }
    }
}

fn namer() -> Behavior {
    Behavior::new("Namer")
        .field("side", 1)
        .continuous_actions(1)
        .discrete_actions([2])
        .policy(RandomPolicy)
}

fn shipped() -> PlayLearning {
    PlayLearning::from_model(ModelSource::from_bytes("namer.onnx", MODEL).unwrap()).config(SMALL)
}

fn untrained() -> PlayLearning {
    PlayLearning::untrained().config(SMALL)
}

struct Game {
    app: App,
    id: BehaviorId,
}

impl Game {
    /// It has more agents than a rollout follows.
    fn new(settings: Settings, behavior: Behavior) -> Self {
        let mut app = App::new();
        app.add_plugins((TimePlugin, ThrongPlugin::new(settings)))
            .insert_resource(TimeUpdateStrategy::FixedTimesteps(1))
            .init_resource::<Rules>()
            .init_resource::<Tally>()
            .add_systems(Observe, observe)
            .add_systems(FixedUpdate, judge.in_set(ThrongSystems::Reward));
        let id = app.world_mut().add_behavior::<Namer>(behavior).unwrap();
        app.world_mut().spawn_batch((0..100).map(|_| Namer::default()));
        Self { app, id }
    }

    fn learning(behavior: Behavior, learning: &PlayLearning) -> Self {
        let mut game = Self::new(Settings::default().workers(0), behavior);
        game.start(learning).unwrap();
        game
    }

    fn start(&mut self, learning: &PlayLearning) -> Result<(), Error> {
        let id = self.id;
        self.engine().start_learning(id, learning)
    }

    fn engine(&mut self) -> &mut Engine {
        self.app.world_mut().resource_mut::<Engine>().into_inner()
    }

    fn learner(&mut self) -> PlayLearner<'_> {
        let id = self.id;
        self.engine().learner(id).unwrap()
    }

    fn progress(&self) -> Option<throng::LearningProgress> {
        self.app.world().resource::<Engine>().learning_progress(self.id)
    }

    fn updates(&self) -> u64 {
        self.progress().unwrap().updates
    }

    fn rules(&mut self) -> &mut Rules {
        self.app.world_mut().resource_mut::<Rules>().into_inner()
    }

    /// Returns the tick on which each update landed.
    fn learn_until(&mut self, updates: u64) -> Vec<u64> {
        let mut ticks = Vec::new();
        while self.updates() < updates {
            let before = self.updates();
            self.app.update();
            let tick = self.engine().tick();
            assert!(tick < 1_000_000, "learning has stalled");
            ticks.extend((self.updates() > before).then_some(tick));
        }
        ticks
    }

    /// The mean pay of an answer over some ticks. The best is 2, and chance gives 1.
    fn pay(&mut self, ticks: usize) -> f32 {
        self.app.insert_resource(Tally::default());
        (0..ticks).for_each(|_| self.app.update());
        assert_eq!(self.engine().stats().faults, 0);
        let tally = self.app.world().resource::<Tally>();
        tally.pay / tally.answers as f32
    }
}

#[test]
fn it_learns_from_nothing_at_any_timing() {
    let plain = Rules::default();
    let budget = Duration::from_micros(300);
    let cases = [
        (namer(), untrained(), plain),
        (namer().every(3).latency(2), untrained(), plain),
        (namer().every(3).aligned(1).latency(2), untrained(), plain),
        (namer().episode_limit(1), untrained(), plain),
        (namer().max_decisions(30), untrained(), plain),
        (
            namer().every(8).latency(Latency::WhenReady).time_budget(budget),
            untrained().time_budget(budget),
            plain,
        ),
        (namer(), untrained(), Rules { has_churn: true, ..plain }),
        (
            namer().every(2).latency(1),
            untrained().config("(memory: 8)"),
            Rules { needs_memory: true, ..plain },
        ),
    ];
    for (index, (behavior, learning, rules)) in cases.into_iter().enumerate() {
        let mut game = Game::learning(behavior, &learning);
        *game.rules() = rules;
        game.learn_until(40);
        let (pay, reported) = (game.pay(40), game.progress().unwrap().mean_reward.unwrap());
        assert!(pay > 1.85 && (pay - reported).abs() < 0.1, "case {index}: {pay} {reported}");
    }
}

#[test]
fn weights_land_on_the_same_ticks_with_the_same_bits_for_any_number_of_workers() {
    let run = |workers: usize, ticks: u32| {
        let mut game = Game::new(Settings::default().workers(workers), namer().every(2).latency(2));
        game.start(&untrained().config("(memory: 4)").update_ticks(ticks)).unwrap();
        (game.learn_until(4), game.engine().stats().action_checksum, game.learner().save())
    };
    let alone = run(0, 1);
    assert!(run(1, 1) == alone && run(3, 1) == alone);
    let later = run(1, 7);
    assert_eq!(later.0[0], alone.0[0] + 6);
    assert!(run(0, 7) == later);
}

#[test]
fn a_model_plays_as_it_was_shipped_until_the_critic_has_warmed_up() {
    let model = Model::from_bytes("namer.onnx", MODEL).unwrap();
    let mut plain = Game::new(Settings::default().workers(0), namer().policy(model));
    let mut game = Game::learning(namer(), &shipped());
    while game.updates() < 2 {
        assert_eq!(game.pay(4), plain.pay(4));
    }
    assert!(game.pay(20) > 1.85);
}

#[test]
fn it_follows_a_change_of_rules_unless_it_is_frozen_and_can_go_back() {
    let mut game = Game::learning(namer(), &shipped());
    game.rules().is_reversed = true;
    game.learner().set_frozen(true);
    game.pay(300);
    assert!(game.pay(20) < 0.2 && game.updates() == 0);

    game.learner().set_frozen(false);
    game.learn_until(60);
    assert!(game.pay(20) > 1.8);
    let saved = game.learner().save();

    game.learner().revert();
    assert!(game.updates() == 0 && game.pay(10) < 0.2);

    let mut next_time = Game::learning(namer(), &shipped());
    next_time.rules().is_reversed = true;
    next_time.learner().load(&saved).unwrap();
    assert_eq!(next_time.learner().save(), saved);
    assert!(next_time.updates() >= 60 && next_time.pay(10) > 1.8);
}

#[test]
fn what_is_saved_in_the_middle_of_an_update_is_what_is_playing() {
    for workers in [0, 1] {
        let mut game = Game::new(Settings::default().workers(workers), namer());
        game.start(&untrained().update_ticks(50)).unwrap();
        game.learn_until(1);
        let saved = game.learner().save();
        game.pay(45);
        assert_eq!(game.learner().save(), saved);

        // Freezing drops that update whole, so the next begins from the same state.
        game.learner().set_frozen(true);
        game.learner().set_frozen(false);
        let mut twin = Game::learning(namer(), &untrained().update_ticks(50));
        twin.learn_until(1);
        twin.pay(45);
        twin.learner().load(&saved).unwrap();
        assert_eq!(game.learn_until(2), twin.learn_until(2));
        assert_eq!(game.engine().stats().action_checksum, twin.engine().stats().action_checksum);
    }
}

#[test]
fn a_save_of_version_1_opens_whole_and_one_that_does_not_fit_changes_nothing() {
    let mut game = Game::learning(namer(), &shipped());
    game.learner().load(SAVE_OF_VERSION_1).unwrap();
    assert_eq!((game.updates(), game.learner().save()), (5, SAVE_OF_VERSION_1.to_vec()));

    let changed =
        |at: usize| [&SAVE_OF_VERSION_1[..at], &[9], &SAVE_OF_VERSION_1[at + 1..]].concat();
    let other_start = Game::learning(namer(), &untrained()).learner().save();
    let cases = [
        (Vec::new(), "not a save"),
        (changed(16), "version 9"),
        (changed(300), "damaged"),
        (SAVE_OF_VERSION_1[..300].to_vec(), "damaged"),
        (other_start.clone(), "another model"),
    ];
    for (bytes, cause) in cases {
        let error = game.learner().load(&bytes).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("`Namer`"), "{error}");
        assert_eq!(game.updates(), 5);
    }
    let mut wider = Game::learning(namer(), &untrained().config("(hidden: [17])"));
    assert!(wider.learner().load(&other_start).unwrap_err().to_string().contains("[17]"));
}

#[test]
fn a_refusal_leaves_the_policy_and_the_memory_as_they_were() {
    let foreign =
        ModelSource::from_bytes("other.onnx", include_bytes!("../samples/recurrent.onnx")).unwrap();
    let foreign = foreign.manifest(include_bytes!("../samples/recurrent.manifest.ron")).unwrap();
    let plain = Settings::default().workers(0);
    let cases = [
        (plain.clone(), PlayLearning::from_model(foreign), "does not fit"),
        (plain.clone(), untrained().config("(bach: 5)"), "did you mean `batch`"),
        (plain.clone(), untrained().config("(entity_lists: [\"side\"])"), "[entities, values]"),
        (plain.clone(), untrained().update_ticks(0), "from 1 to"),
        (
            plain.clone().lockstep(true),
            untrained().time_budget(Duration::from_millis(1)),
            "lockstep",
        ),
        (plain.memory_limit(100_000), untrained(), "limit"),
    ];
    for (settings, learning, cause) in cases {
        let mut game = Game::new(settings, namer());
        game.pay(2);
        let (id, memory) = (game.id, game.engine().memory());
        let error = game.start(&learning).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(
            (game.engine().memory(), game.engine().policy_version(id, "default")),
            (memory, Some(1))
        );
        assert!(game.progress().is_none());
    }
}

#[test]
fn another_policy_ends_learning_and_frees_its_memory() {
    let mut game = Game::new(Settings::default().workers(1), namer());
    game.pay(2);
    let (id, memory) = (game.id, game.engine().memory());
    game.start(&untrained().update_ticks(1000)).unwrap();
    game.start(&untrained().update_ticks(1000)).unwrap();
    game.pay(30);
    assert!(game.engine().memory().records > 0);
    game.engine().set_policy(id, "default", RandomPolicy).unwrap();
    assert!(game.progress().is_none() && game.engine().learner(id).is_none());
    assert_eq!(game.engine().memory(), memory);
    game.pay(2);
}

#[test]
fn nothing_is_learnt_from_actions_that_were_not_drawn_as_trained() {
    let mut game = Game::learning(namer().latency(1), &untrained());
    let id = game.id;
    game.engine().set_greedy(id, true).unwrap();
    game.pay(100);
    game.engine().set_greedy(id, false).unwrap();
    game.engine().set_difficulty(id, "default", Difficulty::default().temperature(3.0)).unwrap();
    game.pay(100);
    assert_eq!(game.updates(), 0);
    game.engine().set_difficulty(id, "default", Difficulty::default()).unwrap();
    game.pay(100);
    assert!(game.updates() > 0);
}

#[test]
fn rewards_that_overflow_freeze_it_at_the_last_good_weights() {
    let mut game = Game::learning(namer(), &untrained());
    game.learn_until(2);
    let saved = game.learner().save();
    game.rules().overflows = true;
    game.pay(60);
    assert!(game.progress().unwrap().is_frozen);
    assert_eq!(game.learner().save(), saved);

    game.rules().overflows = false;
    game.pay(10);
    game.learner().set_frozen(false);
    game.learn_until(30);
    assert!(game.pay(20) > 1.8);
}

#[test]
fn a_snapshot_is_restored_once_the_weights_of_its_time_are_loaded() {
    let mut game = Game::learning(namer().every(2).latency(1), &untrained());
    game.learn_until(2);
    let (learnt, snapshot) =
        (game.learner().save(), game.app.world_mut().save_decisions().unwrap());
    game.learn_until(4);
    let restore = |game: &mut Game| {
        game.app.world_mut().restore_decisions(&snapshot, throng::ChangedPolicy::Refuse)
    };
    assert!(matches!(restore(&mut game), Err(Error::PolicyChanged { .. })));
    game.learner().load(&learnt).unwrap();
    restore(&mut game).unwrap();
    assert!(game.learn_until(3)[0] < snapshot.tick() + 50);
}

#[test]
fn what_a_player_earns_is_not_put_down_to_the_policy() {
    // On one tick in four, a player has every agent, and is paid far more than an answer can earn.
    fn take_over(mut agents: Agents, all: Query<&Agent<Namer>>, mut was_taken: Local<bool>) {
        if std::mem::replace(&mut was_taken, agents.tick() % 4 == 1) {
            all.iter().for_each(|agent| agents.reward(agent, 1000.0));
        }
    }
    fn override_some_ticks(
        mut overrides: throng::Overrides,
        all: Query<&Agent<Namer>>,
        mut tick: Local<u64>,
    ) {
        *tick += 1;
        for agent in &all {
            if *tick % 4 == 1 {
                overrides.set(agent, &[0.0], &[0]).unwrap();
            } else {
                overrides.release(agent);
            }
        }
    }
    let mut game = Game::learning(namer(), &untrained());
    let systems = (take_over, override_some_ticks)
        .chain()
        .after(ThrongSystems::Reward)
        .before(ThrongSystems::Reset);
    game.app.add_systems(FixedUpdate, systems);
    game.learn_until(1);
    assert!(game.progress().unwrap().mean_reward.unwrap() < 2.0);
}
