//! Reading agents while observing, adding behaviours from anywhere, and errors that can be told apart.

use crate::game::{Game, Tag, echoing, workers};
use bevy_app::{App, FixedUpdate, Startup};
use bevy_ecs::prelude::*;
use std::sync::Arc;
use throng::prelude::*;
use throng::{Description, Error, FaultKind, FieldRows, Overrides, Refusal, Shape};

fn mirror(width: usize) -> Behavior {
    let script = Scripted::new("mirror", |it| it.continuous.copy_from_slice(it.observation));
    Behavior::new("Mirror").continuous_actions(width).policy(script)
}

struct Clock;

impl Sensor for Clock {
    type Param = ();

    fn shape(&self) -> Shape {
        4.into()
    }

    fn sense(&mut self, (): (), mut rows: FieldRows) {
        let tick = rows.tick();
        assert!(rows.agents().map(|agent| agent.entity).eq(rows.entities()));
        rows.for_each_agent(|agent, cursor| {
            cursor
                .push([tick, agent.id, agent.team.into(), agent.episode_ticks].map(|it| it as f32));
        });
    }
}

#[test]
fn a_system_a_mask_and_a_sensor_read_the_tick_and_each_agent() {
    let behavior = mirror(8).field("own", 4).sensor("clock", Clock).discrete_actions([2]);
    let mut game = Game::new(workers(0), behavior, 0);
    let behavior = game.behavior;
    game.app.add_systems(Observe, move |mut rows: Observations, all: Query<&Tag>| {
        let tick = rows.tick();
        rows.of(behavior).fill_with_agent("own", &all, |_, agent| {
            [tick, agent.id, agent.team.into(), agent.episode_ticks].map(|it| it as f32)
        });
        rows.mask(&all, |tag, mask| assert_eq!(mask.agent().id, tag.0));
    });
    game.ticks(3);
    game.spawn_with(42, AgentSetup::default().team(3));
    let seen = game.ticks(3).pop().unwrap();
    let episode_ticks = game.with(42, |agents, agent| agents.episode_ticks(agent)).unwrap();
    assert_eq!(episode_ticks, 2);
    assert_eq!(seen[&42].continuous, [7.0, 42.0, 3.0, 2.0].repeat(2));
}

struct Ghost;

fn faults(app: &mut App) -> Vec<String> {
    let mut messages = app.world_mut().resource_mut::<Messages<Fault>>();
    messages.drain().map(|fault| fault.to_string()).collect()
}

#[test]
fn a_behaviour_is_queued_before_the_plugin_after_it_or_by_commands() {
    let ways: [fn(&mut App, fn() -> Behavior); 3] = [
        |app, make| _ = app.queue_behavior::<Ghost>(make()).add_plugins(ThrongPlugin::default()),
        |app, make| _ = app.add_plugins(ThrongPlugin::default()).queue_behavior::<Ghost>(make()),
        |app, make| {
            let queue = move |mut commands: Commands| commands.queue_behavior::<Ghost>(make());
            app.add_plugins(ThrongPlugin::default()).add_systems(Startup, queue);
        },
    ];
    for add in ways {
        let mut app = App::new();
        add(&mut app, echoing);
        app.world_mut().spawn(Agent::<Ghost>::default());
        app.update();
        let engine = app.world().resource::<Engine>();
        assert_eq!(engine.agent_count(engine.behavior::<Ghost>().unwrap()), 1);
        assert_eq!(faults(&mut app), [""; 0]);

        let mut app = App::new();
        add(&mut app, || Behavior::new("Idle"));
        app.update();
        assert_eq!(faults(&mut app), ["refused: the behaviour `Idle`: it has no policy"]);
    }
}

/// It needs a [`Map`], and gives up on odd agents, at once or in the batch.
struct Compass {
    is_deferred: bool,
    columns: usize,
}

#[derive(Resource)]
struct Map;

impl Sensor for Compass {
    type Param = Query<'static, 'static, &'static Tag>;

    fn shape(&self) -> Shape {
        1.into()
    }

    fn describe(&self) -> Option<Description> {
        Some(Description::default().column("north").repeated(self.columns))
    }

    fn check(&self, world: &World) -> Result<(), Box<dyn std::error::Error>> {
        Ok(world.get_resource::<Map>().map(drop).ok_or("there is no map")?)
    }

    fn sense(&mut self, tags: Query<&Tag>, mut rows: FieldRows) {
        let write = |id: u64, cursor: &mut throng::Cursor| match id % 2 {
            0 => _ = cursor.push(1.0),
            _ => cursor.fail(&"it is off the map"),
        };
        if self.is_deferred {
            let id = |agent| Some(tags.get(agent).ok()?.0);
            rows.defer(&Arc::new(()), id, move |(), &id, cursor| write(id, cursor));
        } else {
            rows.for_each_agent(|agent, cursor| write(agent.id, cursor));
        }
    }
}

#[test]
fn a_sensor_fails_with_its_own_reason() {
    for is_deferred in [false, true] {
        let behavior = |columns| mirror(1).sensor("compass", Compass { is_deferred, columns });
        let mut app = App::new();
        app.add_plugins(ThrongPlugin::new(workers(0)));
        match app.world_mut().add_behavior::<()>(behavior(1)) {
            Err(Error::Sensor { field, cause, .. }) => {
                assert_eq!((&*field, &*cause), ("compass", "there is no map"));
            }
            other => panic!("{other:?}"),
        }
        app.insert_resource(Map);
        let misdescribed = app.world_mut().add_behavior::<()>(behavior(2));
        assert!(matches!(misdescribed, Err(Error::Invalid { reason: Refusal::DoesNotFit, .. })));

        let mut game = Game::in_app(app, behavior(1));
        game.spawn(0..2);
        assert_eq!(Vec::from_iter(game.ticks(2)[1].keys().copied()), [0]);
        let [fault] = &game.log().faults[..] else { panic!("{:?}", game.log().faults) };
        assert_eq!((fault.kind(), fault.agent_id()), (FaultKind::SensorFailed, Some(1)));
        assert!(
            fault.to_string().ends_with("`compass`: it could not be written: it is off the map")
        );
    }
}

#[test]
fn refusals_can_be_told_apart() {
    let other = || Behavior::new("Other").field("x", 1).continuous_actions(1).policy(RandomPolicy);
    let cases = [
        (echoing(), Refusal::Duplicate),
        (other().field("x", 1), Refusal::Duplicate),
        (other().stack("y", 2), Refusal::UnknownName),
        (other().every(0), Refusal::OutOfRange),
        (other().continuous_actions(0), Refusal::Incomplete),
        (other().every(2).latency(3), Refusal::Conflict),
    ];
    let mut game = Game::new(workers(0), echoing(), 0);
    for (behavior, expected) in cases {
        match game.world().add_behavior::<()>(behavior) {
            Err(Error::Invalid { reason, cause, .. }) => assert_eq!(reason, expected, "{cause}"),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn an_override_in_its_set_replaces_the_action_that_has_just_landed() {
    let mut game = Game::new(workers(0), echoing(), 1);
    let once = |mut overrides: Overrides, agent: Single<&Agent>, mut is_done: Local<bool>| {
        if !std::mem::replace(&mut *is_done, true) {
            overrides.set(*agent, &[9.0; 4], &[]).unwrap();
            overrides.release(*agent);
        }
    };
    game.app.add_systems(FixedUpdate, once.in_set(ThrongSystems::Override));
    let ticks = game.ticks(2);
    assert!(ticks[0][&0].is_new && ticks[0][&0].continuous == [9.0; 4]);
    assert_eq!(ticks[1][&0].continuous[1], 3.0);
}
