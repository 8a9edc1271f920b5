//! `TrainingPlugin` and the trainer behind it, in a game with an `App` of its own.

use bevy_app::{App, AppExit, FixedUpdate, Startup, Update};
use bevy_ecs::prelude::*;
use bevy_time::TimePlugin;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once};
use tempfile::TempDir;
use throng::policies::Draws;
use throng::prelude::*;
use throng::training::Status;
use throng::{Policy, Settings};

const SMALL: &str = "(steps: 30_000, batch: 1024, minibatch: 256, hidden: [32], discount: 0.5)";
const AGENTS: usize = 24;

/// Is shown a side, and is paid for naming it, both with a choice and with a continuous action.
/// Its third choice would pay more, but is always masked.
#[derive(Component, Default)]
struct Guesser {
    side: u32,
    /// The side in its last observation, and in the one before.
    shown: [u32; 2],
    guesses: u32,
}

#[derive(Resource, Clone, Copy, Default)]
struct Rules {
    /// The side to name is the one before the last, which only a stacked field shows.
    needs_memory: bool,
    requests_decisions: bool,
    pays_groups: bool,
    is_stingy: bool,
    is_endless: bool,
    /// Agents are replaced by new ones, and pause now and then.
    has_churn: bool,
    has_two_teams: bool,
}

fn guesser(name: &str) -> Behavior {
    Behavior::new(name)
        .field("side", 1)
        .continuous_actions(1)
        .discrete_actions([3])
        .policy(RandomPolicy)
}

fn observe<B: 'static>(mut rows: Observations<B>, guessers: Query<&Guesser>) {
    // The scale and the offset are for the normaliser to undo.
    rows.fill("side", &guessers, |guesser| 500.0 + 100.0 * guesser.side as f32);
    rows.mask(&guessers, |_, mask| {
        mask.block(0, 2);
    });
}

fn judge<B: 'static>(
    mut agents: Agents,
    actions: Actions,
    rules: Res<Rules>,
    mut commands: Commands,
    mut guessers: Query<(Entity, &Agent<B>, &mut Guesser)>,
) {
    for (entity, agent, mut guesser) in &mut guessers {
        let id = agents.id(agent).unwrap_or(0);
        let mut draws = Draws::new(agents.seed()).fork(id).fork(agents.tick());
        if rules.has_churn {
            agents.set_paused(agent, (agents.tick() + id) % 50 < 5);
        }
        let Some(action) = actions.get(agent).filter(|action| action.is_new()) else { continue };
        guesser.shown = [guesser.side, guesser.shown[0]];
        let right = guesser.shown[usize::from(rules.needs_memory)];
        let choice = action.discrete()[0];
        assert!(choice < 2 && action.continuous()[0].abs() <= 1.0);
        let pay =
            f32::from(choice == right) + f32::from((action.continuous()[0] > 0.0) == (right == 1));
        if rules.pays_groups {
            agents.reward_group(id as u32 + 1, pay);
        } else if !rules.is_stingy {
            agents.reward(agent, pay);
        }
        guesser.side = draws.index(2) as u32;
        guesser.guesses += 1;
        if rules.requests_decisions {
            agents.request_decision(agent);
        }
        if guesser.guesses == 5 && rules.has_churn {
            commands.entity(entity).despawn();
            commands.spawn((Agent::<B>::default(), Guesser::default()));
        } else if guesser.guesses == 5 && !rules.is_endless {
            agents.end_episode(agent);
        }
    }
}

fn reset<B: 'static>(
    mut agents: Agents,
    rules: Res<Rules>,
    mut guessers: Query<(&Agent<B>, &mut Guesser)>,
) {
    for start in Vec::from_iter(agents.starting::<B>()) {
        let (agent, mut guesser) = guessers.get_mut(start.entity).unwrap();
        *guesser = Guesser::default();
        if rules.requests_decisions {
            agents.request_decision(agent);
        }
    }
}

fn add_guessers<B: Send + Sync + 'static>(app: &mut App, behavior: Behavior) {
    let spawn = |mut commands: Commands, rules: Res<Rules>| {
        for id in 0..AGENTS as u32 {
            commands.spawn((
                Agent::<B>::default(),
                AgentSetup::default()
                    .group(id + 1)
                    .team(u16::from(rules.has_two_teams && id % 2 == 1)),
                Guesser::default(),
            ));
        }
    };
    app.add_behavior::<B>(behavior)
        .unwrap()
        .add_systems(Startup, spawn)
        .add_systems(FixedUpdate, judge::<B>.in_set(ThrongSystems::Reward))
        .add_systems(FixedUpdate, reset::<B>.in_set(ThrongSystems::Reset));
}

struct First;
struct Second;

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A game with no behaviour.
    fn app(&self, line: &str, settings: Settings, rules: Rules) -> App {
        listen_to_the_log();
        let in_folder = |word: &str| if word.contains('.') { self.path(word) } else { word.into() };
        let words = ["game"].into_iter().chain(line.split_whitespace()).map(in_folder);
        let training = TrainingPlugin::from_arguments(words).out(self.path("m.onnx")).config(SMALL);
        let mut app = App::new();
        app.add_plugins((TimePlugin, ThrongPlugin::new(settings), training)).insert_resource(rules);
        app
    }

    fn game(&self, line: &str, behavior: Behavior, rules: Rules) -> App {
        let mut app = self.app(line, Settings::default().workers(0), rules);
        add_guessers::<First>(&mut app, behavior);
        app.add_systems(Observe, observe::<First>);
        app
    }

    /// The mean of the own and group rewards in ordinary play. The best is 10, and chance gives 5.
    fn score(&self, behavior: Behavior, model: &str, rules: Rules) -> f32 {
        let behavior = behavior.policy(Model::load(self.path(model)).unwrap());
        // With churn, no episode would finish.
        let mut app = self.game("", behavior, Rules { has_churn: false, ..rules });
        app.insert_resource(bevy_time::TimeUpdateStrategy::FixedTimesteps(1));
        let mut rewards = Vec::new();
        while rewards.len() < 200 {
            app.update();
            let engine = app.world().resource::<Engine>();
            assert!(engine.tick() < 10_000, "too few episodes finish");
            let finished = engine.finished_episodes(engine.behavior::<First>().unwrap());
            rewards.extend(finished.map(|episode| episode.reward + episode.group_reward));
        }
        assert_eq!(app.world().resource::<Engine>().stats().faults, 0);
        rewards.iter().sum::<f32>() / rewards.len() as f32
    }
}

static LOG: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn listen_to_the_log() {
    struct Listener;
    impl log::Log for Listener {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }
        fn log(&self, record: &log::Record) {
            LOG.lock().unwrap().push(record.args().to_string());
        }
        fn flush(&self) {}
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        log::set_logger(&Listener).unwrap();
        log::set_max_level(log::LevelFilter::Warn);
    });
}

/// Tests share the log, so each gives its behaviour a name of its own.
fn warnings_about(behavior: &str) -> Vec<String> {
    let name = format!("`{behavior}`");
    LOG.lock().unwrap().iter().filter(|line| line.contains(&name)).cloned().collect()
}

/// Runs an app that must fail, and returns the error with which its trainer left.
fn failure_of(mut app: App) -> String {
    let seen = Arc::new(Mutex::new(String::new()));
    let noted = seen.clone();
    app.add_systems(Update, move |engine: Res<Engine>| {
        if let Status::Failed(error) = engine.training() {
            *noted.lock().unwrap() = error.to_string();
        }
    });
    assert!(app.run().is_error());
    seen.lock().unwrap().clone()
}

#[test]
fn it_learns_at_any_timing_and_the_model_plays_as_well() {
    let plain = Rules::default();
    let cases: [(fn(Behavior) -> Behavior, Rules); 7] = [
        (|it| it, plain),
        (|it| it.every(3).stagger_group(2).latency(2), plain),
        (|it| it.every(2).aligned(1).latency(1), Rules { pays_groups: true, ..plain }),
        (|it| it.on_request().latency(3), Rules { requests_decisions: true, ..plain }),
        (|it| it.every(2).max_decisions(5), plain),
        (|it| it.stack("side", 2), Rules { needs_memory: true, ..plain }),
        (|it| it.every(2), Rules { has_churn: true, ..plain }),
    ];
    for (index, (timed, rules)) in cases.into_iter().enumerate() {
        let project = Project::new();
        let behavior = || timed(guesser("Learner"));
        assert_eq!(project.game("--train", behavior(), rules).run(), AppExit::Success);
        let score = project.score(behavior(), "m.onnx", rules);
        assert!(score > 9.3, "case {index} scores {score}");
    }
    assert_eq!(warnings_about("Learner"), [""; 0]);
}

#[test]
fn several_behaviours_learn_at_once_and_each_gets_a_model_with_its_timing() {
    let project = Project::new();
    let game = |line: &str| {
        let mut app = project.game(line, guesser("=one/1").every(2), Rules::default());
        add_guessers::<Second>(&mut app, guesser("two").every(3).latency(1));
        app.add_systems(Observe, observe::<Second>);
        app
    };
    assert!(game("--eval m.onnx").run().is_error());
    assert_eq!(game("--train --steps 60000").run(), AppExit::Success);
    assert_eq!(game("--eval m.onnx --episodes 30").run(), AppExit::Success);
    for (file, period, latency) in [("m._one_1.onnx", 2, 0), ("m.two.onnx", 3, 1)] {
        let model = Model::load(project.path(file)).unwrap();
        assert_eq!(
            (model.trained_period(), model.trained_latency()),
            (Some(period), Some(latency))
        );
        let behavior = guesser("Player").every(period).latency(latency);
        assert!(project.score(behavior, file, Rules::default()) > 9.3, "{file}");
    }
    let log = std::fs::read_to_string(project.path("m.training/log.csv")).unwrap();
    assert!(log.contains(",'=one/1,") && log.contains(",two,"), "{log}");
}

#[test]
fn a_behaviour_with_a_small_share_of_the_steps_is_warned_of() {
    let project = Project::new();
    let mut app = project.game("--train", guesser("Minion"), Rules::default());
    add_guessers::<Second>(&mut app, guesser("Boss").every(20));
    assert!(app.add_systems(Observe, observe::<Second>).run().is_success());
    let warnings = warnings_about("Boss");
    assert!(warnings.len() == 1 && warnings[0].contains("has hardly learnt"), "{warnings:?}");
    assert_eq!(warnings_about("Minion"), [""; 0]);
}

#[test]
fn what_was_trained_can_be_scored_though_a_behaviour_is_idle_or_comes_late() {
    let project = Project::new();
    let game = |line: &str, is_late: bool| {
        let mut app = project.game(line, guesser("Early"), Rules::default());
        app.add_systems(Update, move |world: &mut World| {
            if is_late && world.resource::<Engine>().tick() == 3 {
                world.add_behavior::<Second>(guesser("Idle")).unwrap();
            }
        });
        if !is_late {
            app.add_behavior::<Second>(guesser("Idle")).unwrap();
        }
        app
    };
    assert!(game("--train --steps 3000", true).run().is_success());
    assert!(!project.path("m.Idle.onnx").exists());
    assert!(game("--eval m.onnx", false).run().is_success());
    assert!(game("--eval m.onnx", true).run().is_success());
    // This is not what the run wrote, so it must not be scored in silence.
    std::fs::copy(project.path("m.Early.onnx"), project.path("m.onnx")).unwrap();
    std::fs::copy(project.path("m.Early.manifest.ron"), project.path("m.manifest.ron")).unwrap();
    assert!(game("--eval m.onnx", true).run().is_error());
}

#[test]
fn scoring_ends_in_a_game_whose_agents_despawn() {
    let replace = |commands: &mut Commands, entity| {
        commands.entity(entity).despawn();
        commands.spawn((Agent::<First>::default(), Guesser::default()));
    };
    let project = Project::new();
    let game = |name| project.game("--eval random", guesser(name), Rules::default());

    let mut app = game("Replaced");
    let in_reset = move |agents: Agents, mut commands: Commands| {
        for start in agents.starting::<First>().filter(|start| start.number > 0) {
            replace(&mut commands, start.entity);
        }
    };
    app.add_systems(FixedUpdate, in_reset.in_set(ThrongSystems::Reset).after(reset::<First>));
    assert!(app.run().is_success());
    assert_eq!(warnings_about("Replaced"), [""; 0]);

    for (name, ends_first, warnings) in [("Ended", true, 0), ("Lost", false, 1)] {
        let mut app = game(name);
        let midway = move |mut agents: Agents,
                           mut commands: Commands,
                           all: Query<(Entity, &Agent<First>)>| {
            for (entity, agent) in all.iter().take(if agents.tick() == 3 { 5 } else { 0 }) {
                if ends_first {
                    agents.end_episode(agent);
                }
                replace(&mut commands, entity);
            }
        };
        assert!(app.add_systems(Update, midway).run().is_success());
        assert_eq!(warnings_about(name).len(), warnings, "{name}");
    }
}

#[test]
fn ordinary_play_is_left_alone() {
    let words = ["game", "--seed", "3", "--steps=x", "-batchmode", "run", "--", "--train"];
    let plugin = TrainingPlugin::from_arguments(words);
    assert!(!plugin.is_headless());
    assert_eq!(plugin.game_arguments(), words);

    let project = Project::new();
    let mut app = project.game("--seed 3", guesser("Player"), Rules::default());
    app.update();
    let engine = app.world().resource::<Engine>();
    assert!(matches!(engine.training(), Status::Playing) && engine.seed() == 0);
    let strategy = app.world().resource::<bevy_time::TimeUpdateStrategy>();
    assert!(matches!(strategy, bevy_time::TimeUpdateStrategy::Automatic));
    assert_eq!(project.0.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_world_takes_a_step_before_the_first_reset() {
    #[derive(Resource, Default)]
    struct Order(Vec<&'static str>);
    let project = Project::new();
    let mut app = project.game("--train", guesser("Stepped"), Rules::default());
    let note = |what| move |mut order: ResMut<Order>| order.0.push(what);
    app.init_resource::<Order>()
        .add_systems(FixedUpdate, note("reset").in_set(ThrongSystems::Reset))
        .add_systems(bevy_app::FixedPostUpdate, note("physics"))
        .finish();
    (0..3).for_each(|_| app.update());
    assert_eq!(app.world().resource::<Order>().0, ["physics", "reset", "physics"]);
}

#[test]
fn the_game_keeps_its_own_arguments() {
    let cases = [
        (
            "game --seed 1 --train --steps 5 --level 2 --json --out=a.onnx -- --resume",
            "game --seed 1 --level 2 -- --resume",
        ),
        ("game --eval a.onnx --episodes 3 --steps 4", "game --steps 4"),
        (
            "game hard run --pipe --aligned=true --agents=4 --seed=1 -- scene",
            "game hard --agents=4",
        ),
        ("game -nographics --mlagents-port 5005 -logFile a.log --level 2", "game --level 2"),
    ];
    for (line, expected) in cases {
        let plugin = TrainingPlugin::from_arguments(line.split(' '));
        assert!(plugin.is_headless());
        assert_eq!(plugin.game_arguments(), Vec::from_iter(expected.split(' ')));
    }
}

#[test]
fn what_cannot_be_trained_fails_and_writes_nothing() {
    let plain = || guesser("Refused");
    let cases = [
        ("--train --steps many", plain()),
        ("--train --steps --json", plain()),
        ("--train --eval m.onnx", plain()),
        ("--train --resume", plain()),
        ("--train --out m.txt", plain()),
        ("--train --config missing.ron", plain()),
        ("--eval missing.onnx", plain()),
        ("--train", plain().latency(Latency::WhenReady)),
        ("--train", plain().extra("value", 1)),
    ];
    for (line, behavior) in cases {
        let project = Project::new();
        assert!(project.game(line, behavior, Rules::default()).run().is_error(), "{line}");
        assert_eq!(project.0.path().read_dir().unwrap().count(), 0, "{line}");
    }
}

#[test]
fn a_rollout_counts_towards_the_memory_limit_until_training_ends() {
    let project = Project::new();
    let game = |limit: usize| {
        let mut app = project.app(
            "--train",
            Settings::default().workers(0).memory_limit(limit),
            Rules::default(),
        );
        add_guessers::<First>(&mut app, guesser("Counted"));
        app.add_systems(Observe, observe::<First>).finish();
        app.update();
        app
    };
    assert!(game(100_000).should_exit().unwrap().is_error());
    let mut app = game(1_000_000);
    assert!(app.world().resource::<Engine>().memory().records > 100_000);
    while app.should_exit().is_none() {
        app.update();
    }
    assert_eq!(app.should_exit(), Some(AppExit::Success));
    assert_eq!(app.world().resource::<Engine>().memory().records, 0);
}

#[test]
fn a_game_that_exits_by_itself_saves_its_model_and_can_resume() {
    let project = Project::new();
    let mut app = project.game("--train", guesser("Quitter"), Rules::default());
    app.add_systems(Update, |engine: Res<Engine>, mut exit: MessageWriter<AppExit>| {
        if engine.tick() == 100 {
            exit.write(AppExit::Success);
        }
    });
    assert_eq!(app.run(), AppExit::from_code(130));
    assert!(project.score(guesser("Quitter"), "m.onnx", Rules::default()) < 9.0);
    let wider = guesser("Quitter").stack("side", 2);
    assert!(project.game("--train --resume", wider, Rules::default()).run().is_error());
    assert!(
        project.game("--train --resume", guesser("Quitter"), Rules::default()).run().is_success()
    );
    assert!(project.score(guesser("Quitter"), "m.onnx", Rules::default()) > 9.3);
}

#[test]
fn each_set_up_that_cannot_learn_gets_one_warning() {
    let plain = Rules::default();
    let cases = [
        ("Unpaid", Rules { is_stingy: true, ..plain }, "has had no reward"),
        ("Endless", Rules { is_endless: true, ..plain }, "no episode of `Endless` has ended"),
        ("Flat", plain, "the field `flat` of `Flat` has never changed"),
    ];
    for (name, rules, expected) in cases {
        let project = Project::new();
        let behavior = if name == "Flat" {
            guesser(name).field("flat", 1).stack("flat", 3)
        } else {
            guesser(name)
        };
        let mut app = project.game("--train --steps 5000", behavior, rules);
        if name == "Flat" {
            app.add_systems(Observe, |mut rows: Observations<First>, all: Query<()>| {
                rows.fill("flat", &all, |()| 7.0)
            });
        }
        assert!(app.run().is_success());
        let warnings = warnings_about(name);
        assert!(warnings.len() == 1 && warnings[0].contains(expected), "{warnings:?}");
    }
}

#[test]
fn a_field_that_is_never_written_is_named_while_the_trainer_waits() {
    let project = Project::new();
    let mut app = project.game("--train", guesser("Blind").field("forgotten", 1), Rules::default());
    app.finish();
    (0..110).for_each(|_| app.update());
    let is_explained = |line: &String| line.contains("no rows") && line.contains("`forgotten`");
    assert!(warnings_about("Blind").iter().any(is_explained));
}

#[test]
fn a_system_in_the_observe_set_is_refused_and_one_that_overwrites_is_warned_of() {
    let project = Project::new();
    let mut app = project.app("--train", Settings::default(), Rules::default());
    add_guessers::<First>(&mut app, guesser("Misplaced"));
    app.add_systems(FixedUpdate, observe::<First>.in_set(ThrongSystems::Observe));
    assert!(failure_of(app).contains("`side` of `Misplaced` is written by a system outside"));
    assert!(!project.path("m.onnx").exists());

    let mut app = project.game("--train --steps 2000", guesser("Overwritten"), Rules::default());
    let overwrite = observe::<First>.after(ThrongSystems::Observe).before(ThrongSystems::Dispatch);
    assert!(app.add_systems(FixedUpdate, overwrite).run().is_success());
    assert_eq!(warnings_about("Overwritten").len(), 1);
}

#[test]
fn a_reward_that_overflows_stops_the_run_and_keeps_the_model_from_before_it() {
    let project = Project::new();
    let mut app = project.game("--train --steps 90000", guesser("Rich"), Rules::default());
    let flood = |mut agents: Agents, all: Query<&Agent<First>>| {
        if agents.tick() > 1500 {
            all.iter().for_each(|agent| agents.reward(agent, f32::MAX));
        }
    };
    app.add_systems(FixedUpdate, flood.in_set(ThrongSystems::Reward));
    assert!(failure_of(app).contains("the loss of `Rich` turned NaN"));
    assert!(project.score(guesser("Rich"), "m.onnx", Rules::default()) > 9.3);
}

#[test]
fn a_game_distils_one_behaviours_own_policy_while_the_others_play_on() {
    let project = Project::new();
    let knowing = Scripted::new("knowing", |decision: &mut throng::policies::Decision| {
        let is_second_side = decision.observation[0] > 550.0;
        decision.continuous[0] = if is_second_side { 0.5 } else { -0.5 };
        decision.discrete[0] = is_second_side.into();
    });
    let knowing: Arc<dyn Policy> = Arc::new(knowing);
    let game = |flags: &str| {
        let line = format!("--distill default --steps 30000 {flags}");
        let mut app =
            project.game(&line, guesser("Teacher").policy(knowing.clone()), Rules::default());
        add_guessers::<Second>(&mut app, guesser("Bystander"));
        app.add_systems(Observe, observe::<Second>);
        app
    };
    assert!(game("--behavior Teacher").run().is_error() && game("--out s.onnx").run().is_error());
    assert!(!project.path("s.onnx").exists() && !project.path("m.onnx").exists());
    assert_eq!(game("--behavior Teacher --out s.onnx").run(), AppExit::Success);
    assert!(project.score(guesser("Teacher"), "s.onnx", Rules::default()) > 9.7);
}

#[test]
fn self_play_in_a_game_with_one_team_is_refused() {
    let project = Project::new();
    let failure =
        failure_of(project.game("--train --opponent self", guesser("Lonely"), Rules::default()));
    assert!(failure.contains("every agent is on team 0"), "{failure}");
}

#[test]
fn a_checkpoint_of_version_3_opens_whole() {
    const SAMPLE: &[u8] = include_bytes!("../samples/version_3.checkpoint");
    let project = Project::new();
    let rules = Rules { has_two_teams: true, ..Rules::default() };
    let game = |flags: &str| {
        project.game(&format!("--train --opponent self {flags}"), guesser("Rival"), rules)
    };
    std::fs::create_dir(project.path("m.training")).unwrap();
    std::fs::write(project.path("m.training/checkpoint"), SAMPLE).unwrap();
    assert_eq!(game("--resume").run(), AppExit::Success);
    assert_eq!(Model::load(project.path("m.onnx")).unwrap().fingerprint(), 0x0719_3d90_affb_acb5);
    assert!(std::fs::read_to_string(project.path("m.training/curve.svg")).unwrap().contains("Elo"));
    assert_eq!(game("--resume --steps 6000").run(), AppExit::Success);
}
