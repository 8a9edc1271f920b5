//! What a Bevy game expects of a plugin: messages, pausing, order, diagnostics, reflection, spans.

use crate::game::{Game, MODES, Tag, echo, echoing, workers};
use crate::gate::Gate;
use bevy_app::{App, FixedUpdate, TaskPoolPlugin, Update};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{
    LogLevel, MultiThreadedExecutor, ScheduleBuildSettings, SingleThreadedExecutor,
};
use bevy_ecs::system::SystemParamItem;
use bevy_state::{app::StatesPlugin, prelude::*};
use bevy_time::{Fixed, Time, TimePlugin, TimeUpdateStrategy, Virtual};
use std::panic::{AssertUnwindSafe, catch_unwind};
use throng::prelude::*;
use throng::{EpisodeFinished, EpisodeStarted, FieldRows, Shape};

#[test]
fn episode_messages_reach_a_reader_that_runs_once_for_many_ticks() {
    let mut game = Game::empty(ThrongPlugin::new(workers(0)), echoing().episode_limit(3));
    game.app.add_message::<EpisodeFinished>().add_message::<EpisodeStarted>();
    game.spawn(0..2);
    game.app.insert_resource(TimeUpdateStrategy::FixedTimesteps(8)).update();
    let finished = game.once(|mut messages: MessageReader<EpisodeFinished>| {
        Vec::from_iter(messages.read().map(|message| (message.behavior, message.episode)))
    });
    let logged = game.log().episodes.iter().map(|&(_, episode)| (game.behavior, episode));
    assert_eq!((finished.len(), finished), (4, logged.collect()));
    let started = game.once(|mut messages: MessageReader<EpisodeStarted>| {
        Vec::from_iter(messages.read().map(|start| (start.episode.agent_id, start.episode.number)))
    });
    assert_eq!(started, [(0, 0), (1, 0), (0, 1), (1, 1), (0, 2), (1, 2)]);
}

#[derive(States, Clone, Debug, Default, PartialEq, Eq, Hash)]
enum Screen {
    #[default]
    Playing,
    Menu,
}

#[test]
fn a_pause_by_state_or_by_virtual_time_changes_nothing_about_the_run() {
    let pauses: [fn(&mut World, bool); 2] = [
        |world, pause| {
            let screen = if pause { Screen::Menu } else { Screen::Playing };
            world.resource_mut::<NextState<Screen>>().set(screen);
        },
        |world, pause| {
            let mut time = world.resource_mut::<Time<Virtual>>();
            if pause { time.pause() } else { time.unpause() }
        },
    ];
    for ((count, latency), set_paused) in
        MODES.into_iter().flat_map(|mode| pauses.map(|way| (mode, way)))
    {
        let start = || {
            let policy = Gate::default().around(echo(), 4);
            let behavior = echoing().policy(policy).every(2).latency(latency).episode_limit(7);
            let mut game =
                Game::empty(ThrongPlugin::new(workers(count)).slice_in(Update), behavior);
            let step = game.world().resource::<Time<Fixed>>().timestep();
            game.app.insert_resource(TimeUpdateStrategy::ManualDuration(step));
            game.app.add_plugins(StatesPlugin).init_state::<Screen>();
            game.app
                .configure_sets(FixedUpdate, ThrongSystems::Tick.run_if(in_state(Screen::Playing)));
            game.spawn(0..20);
            game.ticks(5);
            game
        };
        let (mut game, mut unpaused) = (start(), start());
        set_paused(game.world(), true);
        game.ticks(9);
        assert_eq!(game.engine().tick(), 5);
        set_paused(game.world(), false);
        assert_eq!(game.ticks(12), unpaused.ticks(12));
    }
}

#[derive(Component, Default)]
#[require(Agent<Guard>, AgentSetup = AgentSetup::default().team(3), LastDecision)]
struct Guard;

/// Bevy's own pool is busy inside Throng's parallel fill, and on both sides of the tick.
#[test]
fn every_schedule_has_one_order_and_runs_beside_bevys_own_pools() {
    let mut app = App::new();
    app.add_plugins((TaskPoolPlugin::default(), TimePlugin));
    #[cfg(feature = "asset")]
    app.add_plugins(bevy_asset::AssetPlugin {
        watch_for_changes_override: Some(false),
        ..Default::default()
    });
    let bevys_own = conflicts(&mut app);
    #[cfg(feature = "diagnostics")]
    app.add_plugins(throng::ThrongDiagnosticsPlugin);
    let guard = Behavior::new("Guard").field("x", 1).discrete_actions([2]).policy(RandomPolicy);
    app.add_plugins(ThrongPlugin::new(workers(2)).slice_in(Update))
        .add_behavior::<Guard>(guard.every(2).latency(1).episode_limit(9))
        .unwrap()
        .add_message::<EpisodeFinished>()
        .insert_resource(TimeUpdateStrategy::FixedTimesteps(1));
    app.add_systems(
        Observe,
        |mut rows: Observations<Guard>, guards: Query<&Guard>, tags: Query<&Tag>| {
            rows.par_fill("x", &guards, |_| {
                tags.par_iter().for_each(|_| {});
                0.0
            });
        },
    );
    let act = |actions: Actions, guards: Query<(&Agent<Guard>, &LastDecision)>| {
        guards.par_iter().for_each(|(agent, last)| {
            if let Some(action) = actions.get(agent) {
                assert_eq!(action.discrete(), last.get().unwrap().discrete());
            }
        });
    };
    let check_teams = |agents: Agents, guards: Query<&Agent<Guard>>| {
        assert!(guards.iter().all(|agent| agents.team(agent) == Some(3)));
    };
    app.add_systems(
        FixedUpdate,
        (act.in_set(ThrongSystems::Act), check_teams.in_set(ThrongSystems::Reset)),
    );
    app.add_systems(Update, (|_: Agents| {}).after(ThrongSystems::Slice));
    app.edit_schedule(FixedUpdate, |tick| {
        let strict =
            ScheduleBuildSettings { ambiguity_detection: LogLevel::Error, ..Default::default() };
        tick.set_build_settings(strict).set_executor(MultiThreadedExecutor::new());
    });
    assert_eq!(conflicts(&mut app), bevys_own);
    app.world_mut().spawn_batch((0..3000).map(|_| Guard));
    app.world_mut().spawn_batch((0..4).map(Tag));
    (0..22).for_each(|_| app.update());
    let stats = app.world().resource::<Engine>().stats();
    assert_eq!((stats.decisions, stats.faults), (30_000, 0));
}

/// How many pairs of systems are in no definite order, in all schedules.
fn conflicts(app: &mut App) -> usize {
    let labels = Vec::from_iter(
        app.world().resource::<Schedules>().iter().map(|(_, schedule)| schedule.label()),
    );
    let count = |world: &mut World, schedule: &mut Schedule| {
        schedule.initialize(world).unwrap();
        schedule.graph().conflicting_systems().len()
    };
    labels.into_iter().map(|label| app.world_mut().schedule_scope(label, count)).sum()
}

#[derive(Resource)]
struct Saboteur(&'static str);

struct Fragile;

impl Sensor for Fragile {
    type Param = Res<'static, Saboteur>;

    fn shape(&self) -> Shape {
        1.into()
    }

    fn sense(&mut self, saboteur: SystemParamItem<Self::Param>, mut rows: FieldRows) {
        assert_ne!(saboteur.0, "sensor");
        rows.for_each(|_, cursor| _ = cursor.push(1.0));
    }
}

#[test]
fn a_game_that_catches_a_panic_keeps_its_observing_systems_and_sensors() {
    for culprit in ["system", "sensor"] {
        let (mut world, mut tick) = (World::new(), Schedule::default());
        throng::install(&mut world, tick.set_executor(SingleThreadedExecutor::new()), workers(0));
        let guard = Behavior::new("Guard").field("x", 1).sensor("y", Fragile).discrete_actions([2]);
        world.add_behavior::<Guard>(guard.policy(RandomPolicy)).unwrap();
        let fill = |mut rows: Observations<Guard>, all: Query<()>| rows.fill("x", &all, |()| 0.0);
        let fail = |saboteur: Res<Saboteur>| assert_ne!(saboteur.0, "system");
        world.resource_mut::<Schedules>().add_systems(Observe, (fill, fail).chain());
        let guard = world.spawn(Guard).id();
        tick.run(&mut world);
        world.insert_resource(Saboteur(culprit));
        assert!(catch_unwind(AssertUnwindSafe(|| tick.run(&mut world))).is_err());
        world.insert_resource(Saboteur("nobody"));
        // Bevy's executor would otherwise skip the systems that had run.
        tick.set_executor(SingleThreadedExecutor::new()).run(&mut world);
        let landed = world.get::<LastDecision>(guard).unwrap().get().unwrap().landed_tick();
        assert_eq!((landed, world.resource::<Engine>().stats().faults), (3, 1), "{culprit}");
    }
}

#[test]
#[cfg(feature = "diagnostics")]
fn diagnostics_measure_each_tick_whichever_plugin_comes_first() {
    use throng::ThrongDiagnosticsPlugin as Paths;
    for is_first in [true, false] {
        let (mut app, plugin) = (App::new(), ThrongPlugin::new(workers(0)));
        if is_first {
            app.add_plugins((Paths, plugin))
        } else {
            app.add_plugins((plugin, Paths))
        };
        let mut game = Game::in_app(app, echoing().max_decisions(4));
        game.spawn(0..10);
        game.app.insert_resource(TimeUpdateStrategy::FixedTimesteps(3)).update();
        let store = game.app.world().resource::<bevy_diagnostic::DiagnosticsStore>();
        let values = |path| Vec::from_iter(store.get(&path).unwrap().values().copied());
        assert_eq!(values(Paths::DECISIONS), [0.0, 4.0, 4.0]);
        assert_eq!(values(Paths::BACKLOG), [0.0, 6.0, 6.0]);
        assert_eq!(values(Paths::AGENTS), [10.0; 3]);
        assert_eq!(values(Paths::MEMORY)[2] * 1_048_576.0, game.engine().memory().total() as f64);
        assert_eq!(
            values(Paths::OBSERVE_TIME)[2],
            1e3 * game.stats().last_tick.observe.as_secs_f64()
        );
        assert!(store.iter().all(|diagnostic| diagnostic.history_len() == 3));
    }
}

#[test]
#[cfg(feature = "reflect")]
fn an_agent_that_is_copied_by_reflection_joins_as_an_agent_of_its_own() {
    use bevy_reflect::{GetPath, TypePath};
    use std::any::TypeId;
    #[derive(TypePath)]
    struct Typed;
    let mut game = Game::new(workers(0), echoing(), 0);
    let typed = Behavior::new("Typed").field("x", 1).discrete_actions([2]).policy(RandomPolicy);
    let typed = game.world().add_behavior::<Typed>(typed).unwrap();
    game.app.register_type::<Agent<Typed>>();
    let (untyped, world) = (game.behavior, game.world());
    let agents = (Agent::of(untyped), Agent::<Typed>::default());
    let original =
        world.spawn((agents, AgentSetup::default().team(2), LastDecision::default())).id();
    let (registry, copy) = (world.resource::<AppTypeRegistry>().clone(), world.spawn_empty().id());
    let registry = registry.read();
    let types = [
        TypeId::of::<AgentSetup>(),
        TypeId::of::<LastDecision>(),
        TypeId::of::<Agent>(),
        TypeId::of::<Agent<Typed>>(),
    ];
    for component in types.map(|id| registry.get_type_data::<ReflectComponent>(id).unwrap()) {
        let value = component.reflect(world.entity(original)).unwrap().to_dynamic();
        component.insert(&mut world.entity_mut(copy), &*value, &registry);
    }
    world.despawn(original);
    assert_eq!([untyped, typed].map(|behavior| game.engine().entity(behavior, 1)), [Some(copy); 2]);
    assert_eq!(game.with(1, |agents, agent| agents.team(agent)), Some(2));
    assert_eq!(workers(0).seed(7).path::<u64>("seed"), Ok(&7));
}

#[test]
#[cfg(feature = "trace")]
fn phases_have_spans_and_so_do_tiles_on_the_workers() {
    use std::{collections::BTreeSet, sync::Mutex};
    use tracing::span::{Attributes, Id, Record};
    /// Each span's name, and whether a worker made it.
    static SEEN: Mutex<BTreeSet<(&str, bool)>> = Mutex::new(BTreeSet::new());
    struct Listener;
    impl tracing::Subscriber for Listener {
        fn enabled(&self, _: &tracing::Metadata) -> bool {
            true
        }
        fn new_span(&self, span: &Attributes) -> Id {
            let is_worker =
                std::thread::current().name().is_some_and(|name| name.starts_with("throng-"));
            SEEN.lock().unwrap().insert((span.metadata().name(), is_worker));
            Id::from_u64(1)
        }
        fn record(&self, _: &Id, _: &Record) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn event(&self, _: &tracing::Event) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }
    tracing::subscriber::set_global_default(Listener).unwrap();
    let gate = Gate::default();
    let behavior = echoing().policy(gate.around(echo(), 1)).latency(1);
    let mut game = Game::new(workers(1), behavior, 1);
    game.tick();
    gate.await_entry();
    let seen = SEEN.lock().unwrap().clone();
    for phase in ["collect", "select", "observe", "dispatch", "reset"] {
        assert!(seen.contains(&(&format!("throng::{phase}"), false)), "{seen:?}");
    }
    assert!(seen.contains(&("throng::tile", true)), "{seen:?}");
}

/// Bevy's scene files name a type by its path, so a type keeps its path wherever its source moves.
#[test]
#[cfg(feature = "reflect")]
fn reflected_types_keep_their_paths() {
    use bevy_reflect::TypePath;
    let paths = [
        (Agent::<()>::type_path(), "throng::ecs::agent::Agent<()>"),
        (AgentSetup::type_path(), "throng::ecs::agent::AgentSetup"),
        (throng::BehaviorId::type_path(), "throng::engine::BehaviorId"),
        (throng::DecisionRecord::type_path(), "throng::inspect::record::DecisionRecord"),
        (throng::Episode::type_path(), "throng::crowd::episodes::Episode"),
        (EpisodeFinished::type_path(), "throng::ecs::messages::EpisodeFinished"),
        (throng::EpisodeStart::type_path(), "throng::crowd::episodes::EpisodeStart"),
        (EpisodeStarted::type_path(), "throng::ecs::messages::EpisodeStarted"),
        (LastDecision::type_path(), "throng::inspect::record::LastDecision"),
        (Latency::type_path(), "throng::schedule::timing::Latency"),
        (throng::MemoryUse::type_path(), "throng::memory::MemoryUse"),
        (throng::Outcome::type_path(), "throng::crowd::episodes::Outcome"),
        (throng::Settings::type_path(), "throng::engine::settings::Settings"),
        (throng::Stats::type_path(), "throng::stats::Stats"),
        (throng::TickStats::type_path(), "throng::stats::TickStats"),
        (throng::Timing::type_path(), "throng::schedule::timing::Timing"),
    ];
    paths.into_iter().for_each(|(path, released)| assert_eq!(path, released));
}
