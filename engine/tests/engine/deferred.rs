//! Fields that a sensor captures in Observe, and that the batch computes.

use crate::game::{Game, Tag, workers};
use crate::gate::Gate;
use bevy_app::FixedUpdate;
use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParamItem;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use throng::prelude::*;
use throng::training::{Recorder, Rows};
use throng::{Cursor, Error, FaultKind, FieldRows, Pool, Shape, View};

const VIEW_BYTES: usize = 100_000;
const VIEW_STEPS: usize = 20;

/// Counts the captures, so that a row shows which view it was computed from.
#[derive(Default)]
struct Counter {
    captures: f32,
    steps_left: AtomicUsize,
    panics: bool,
}

impl View for Counter {
    fn bytes(&self) -> usize {
        VIEW_BYTES
    }

    fn steps_left(&self) -> usize {
        self.steps_left.load(SeqCst)
    }

    fn run_step(&self, _: &Pool) {
        assert!(!self.panics, "a broken view");
        _ = self.steps_left.fetch_update(SeqCst, SeqCst, |steps| steps.checked_sub(1));
    }
}

/// Writes an agent's id and the count of captures, unless `misbehave` says that it has written.
#[derive(Clone)]
struct Probe {
    captures: f32,
    view_panics_on: f32,
    /// The name of the thread that computed each row.
    computed: Arc<Mutex<Vec<String>>>,
    misbehave: fn(u64, &mut Cursor) -> bool,
}

impl Probe {
    fn new() -> Self {
        Self {
            captures: 0.0,
            view_panics_on: 0.0,
            computed: Arc::default(),
            misbehave: |_, _| false,
        }
    }

    fn take_computed(&self) -> Vec<String> {
        std::mem::take(&mut self.computed.lock().unwrap())
    }

    /// A behaviour whose action is its whole observation.
    fn behavior(&self, frames: usize) -> Behavior {
        let behavior = Behavior::new("Probe").sensor("probe", self.clone()).stack("probe", frames);
        behavior.continuous_actions(2 * frames).policy(copy())
    }
}

fn copy() -> impl throng::Policy {
    Scripted::new("copy", |decision| {
        let newest = decision.observation.last().unwrap();
        assert!(*newest >= 1.0, "the policy was given a row that was not computed");
        decision.continuous.copy_from_slice(decision.observation);
    })
}

impl Sensor for Probe {
    type Param = Query<'static, 'static, &'static Tag>;

    fn shape(&self) -> Shape {
        2.into()
    }

    fn sense(&mut self, tags: SystemParamItem<Self::Param>, mut rows: FieldRows) {
        self.captures += 1.0;
        let view = rows.capture_view(|view: &mut Counter| {
            let panics = self.captures == self.view_panics_on;
            *view = Counter { captures: self.captures, steps_left: VIEW_STEPS.into(), panics };
        });
        let Self { computed, misbehave, .. } = self.clone();
        let write = move |view: &Counter, &id: &u64, cursor: &mut Cursor| {
            assert_eq!(view.steps_left(), 0);
            computed.lock().unwrap().push(std::thread::current().name().unwrap_or("").to_owned());
            if !misbehave(id, cursor) {
                cursor.push((id as f32, view.captures));
            }
        };
        rows.defer(&view, |entity| Some(tags.get(entity).ok()?.0), write);
    }
}

fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::yield_now();
    }
}

#[test]
fn each_row_is_computed_from_the_view_of_its_own_tick() {
    for (threads, latency) in [(0, 0), (0, 1), (0, 4), (2, 0), (2, 1), (2, 4)] {
        let behavior = Probe::new().behavior(1).every(4).latency(latency);
        let mut game = Game::new(workers(threads), behavior, 600);
        let last = game.ticks(20).pop().unwrap();
        assert_eq!(last.len(), 600);
        for (id, seen) in last {
            // The first capture is on tick 2.
            assert_eq!(seen.continuous, [id as f32, seen.observed as f32 - 1.0]);
        }
        assert_eq!(game.stats().faults, 0);
    }
}

#[test]
fn a_worker_computes_the_rows_and_its_time_is_reported() {
    let probe = Probe::new();
    let mut game = Game::new(workers(1), probe.behavior(1).every(9).aligned(2).latency(1), 500);
    game.tick();
    wait_until(|| probe.computed.lock().unwrap().len() == 500);
    assert!(probe.take_computed().iter().all(|thread| thread == "throng-0"));
    assert_eq!(game.tick().len(), 500);

    let times = Vec::from_iter(game.engine().sensor_times(game.behavior));
    let [("probe", sensor)] = times[..] else { panic!("{times:?}") };
    for part in [sensor, game.stats().index_time] {
        assert!(!part.on_caller.is_zero() && !part.on_workers.is_zero(), "{part:?}");
    }
    assert!(!game.stats().policy_time.on_workers.is_zero());
}

#[test]
#[cfg(feature = "diagnostics")]
fn diagnostics_give_each_tick_its_share_of_each_part() {
    use throng::ThrongDiagnosticsPlugin as Paths;
    let mut app = bevy_app::App::new();
    app.add_plugins((ThrongPlugin::new(workers(0)), Paths));
    let mut game = Game::in_app(app, Probe::new().behavior(1));
    game.spawn(0..50);
    game.ticks(5);
    let totals = |game: &Game| {
        let (_, sensor) = game.engine().sensor_times(game.behavior).next().unwrap();
        [game.stats().index_time, sensor, game.stats().policy_time]
    };
    let before = totals(&game);
    game.tick();
    let after = totals(&game);

    let store = game.app.world().resource::<bevy_diagnostic::DiagnosticsStore>();
    let latest = |path| store.get(&path).unwrap().value().unwrap();
    let paths = [Paths::INDEX_TIMES, Paths::sensor_times("Probe", "probe"), Paths::POLICY_TIMES];
    for (part, [on_caller, on_workers]) in paths.into_iter().enumerate() {
        let spent = after[part].on_caller - before[part].on_caller;
        assert!(!spent.is_zero());
        assert_eq!(latest(on_caller), 1e3 * spent.as_secs_f64());
        assert_eq!(latest(on_workers), 0.0);
    }
    assert_eq!(latest(Paths::SENSING_TIME), 1e3 * game.stats().last_tick.sensing.as_secs_f64());
}

#[test]
fn with_no_workers_the_rows_are_spread_over_the_latency() {
    let probe = Probe::new();
    let mut game = Game::new(workers(0), probe.behavior(1).every(5).aligned(2).latency(5), 5000);
    let rows = [(); 5].map(|()| {
        game.tick();
        probe.take_computed().len()
    });
    // The first tick also has the view's steps.
    assert!(rows.iter().all(|count| (500..1200).contains(count)), "{rows:?}");
    assert_eq!(rows.iter().sum::<usize>(), 5000);
    let last_tick = game.stats().last_tick;
    assert!(!last_tick.sensing.is_zero());
    assert!(last_tick.sensing + last_tick.policy <= last_tick.engine());
}

fn overwrite_odd(mut rows: Observations, behavior: Res<Chosen>, tags: Query<&Tag>) {
    rows.of(behavior.0).write("probe", &tags, |tag, cursor| {
        if tag.0 % 2 == 1 {
            cursor.push((-1.0, 9.0));
        }
    });
}

#[derive(Resource)]
struct Chosen(throng::BehaviorId);

#[test]
fn a_later_write_takes_the_place_of_a_deferred_one_and_an_earlier_one_does_not() {
    for is_later in [true, false] {
        let probe = Probe::new();
        let mut game = Game::new(workers(0), probe.behavior(1).latency(1), 4);
        game.app.insert_resource(Chosen(game.behavior));
        if is_later {
            let system =
                overwrite_odd.after(ThrongSystems::Observe).before(ThrongSystems::Dispatch);
            game.app.add_systems(FixedUpdate, system);
        } else {
            game.app.add_systems(Observe, overwrite_odd);
        }
        game.tick();
        assert_eq!(probe.take_computed().len(), if is_later { 2 } else { 4 });
        let seen = game.tick();
        assert_eq!(seen[&2].continuous, [2.0, 1.0]);
        assert_eq!(seen[&3].continuous, if is_later { [-1.0, 9.0] } else { [3.0, 1.0] });
    }
}

#[test]
fn what_goes_wrong_in_a_row_costs_only_that_agent_and_is_reported_at_landing() {
    let misbehave = |id, cursor: &mut Cursor| {
        match id {
            0 => _ = cursor.push((0.0, f32::NAN)),
            5 => _ = cursor.push(0.0),
            6 => {}
            9 => panic!("a broken sensor"),
            _ => return false,
        }
        true
    };
    for (threads, latency) in [(0, 0), (0, 3), (2, 3)] {
        let behavior = Probe { misbehave, ..Probe::new() }.behavior(1);
        let mut game =
            Game::new(workers(threads), behavior.every(9).aligned(2).latency(latency), 10);
        // This one the sensor skips, which is known at once.
        let skipped = game.entity(3);
        game.world().entity_mut(skipped).remove::<Tag>();
        game.ticks(latency as usize);
        assert_eq!(game.log().faults.len(), usize::from(latency > 0));

        assert_eq!(Vec::from_iter(game.tick().into_keys()), [1, 2, 4, 7, 8]);
        let faults = &game.log().faults;
        assert!(faults.iter().all(|fault| fault.field() == Some("probe")));
        let found = Vec::from_iter(faults.iter().map(|it| (it.agent_id().unwrap(), it.kind())));
        assert!(
            matches!(
                found[..],
                [
                    (3, FaultKind::Unwritten),
                    (0, FaultKind::NonFiniteObservation { index: 1, .. }),
                    (5, FaultKind::WrongLength { written: 1, expected: 2, .. }),
                    (6, FaultKind::Unwritten),
                    (9, FaultKind::SensorPanicked),
                ]
            ),
            "{found:?}"
        );
        assert!(faults[4].to_string().ends_with("a sensor panicked: a broken sensor"));
    }
}

#[test]
fn a_view_that_panics_costs_its_batch_one_decision() {
    for (threads, latency) in [(0, 0), (0, 1), (2, 1)] {
        let behavior = Probe { view_panics_on: 1.0, ..Probe::new() }.behavior(1).latency(latency);
        let mut game = Game::new(workers(threads), behavior, 7);
        assert_eq!(game.ticks(4)[3].len(), 7);
        let faults = &game.log().faults;
        assert_eq!(faults.len(), 7);
        assert!(faults.iter().all(|fault| fault.to_string().ends_with("a broken view")));
    }
}

#[test]
fn a_row_with_a_fault_is_left_out_of_the_stack() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let fail_the_second = |_, _: &mut Cursor| CALLS.fetch_add(1, SeqCst) == 1;
    let behavior = Probe { misbehave: fail_the_second, ..Probe::new() }.behavior(2).latency(1);
    let mut game = Game::new(workers(0), behavior, 1);
    assert_eq!(game.ticks(4)[3][&0].continuous, [0.0, 1.0, 0.0, 3.0]);
}

#[test]
fn the_hash_has_the_newest_frames_and_does_not_wait_for_a_policy() {
    let hash = |threads, gate: &Gate| {
        let behavior = Probe::new().behavior(2).policy(gate.around(copy(), 1));
        let mut game = Game::new(workers(threads), behavior.every(9).aligned(2).latency(8), 200);
        game.tick();
        if threads > 0 {
            gate.await_entry();
        }
        let in_flight = game.world().decision_hash().unwrap();
        gate.open();
        game.world().save_decisions().unwrap();
        assert_eq!(game.world().decision_hash().unwrap(), in_flight);
        in_flight
    };
    assert_eq!(hash(1, &Gate::closed()), hash(0, &Gate::default()));
}

struct Listener;

impl Recorder for Listener {
    fn record(&mut self, _: &Rows) -> Result<(), Error> {
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

#[test]
fn a_recorder_has_its_rows_at_once_and_changes_no_action() {
    let play = |is_recorded: bool| {
        let behavior = Probe::new().behavior(3).every(4).latency(4).episode_limit(9);
        let mut game = Game::new(workers(0), behavior, 100);
        game.ticks(5);
        if is_recorded {
            game.world().resource_mut::<Engine>().attach_recorder(Listener).unwrap();
        }
        // The terminal pass of tick 10 counts as a capture, so the comparison ends before it lands.
        game.ticks(7)
    };
    assert!(play(true) == play(false));
}

fn staggered(memory_limit: usize) -> (Game, Probe) {
    let probe = Probe::new();
    let behavior = probe.behavior(2).every(4).latency(4);
    (Game::new(workers(0).memory_limit(memory_limit), behavior, 400), probe)
}

#[test]
fn views_are_counted_and_are_freed_with_their_behaviour() {
    let (mut game, _) = staggered(usize::MAX);
    game.ticks(20);
    let memory = game.engine().memory();
    assert!((4 * VIEW_BYTES..5 * VIEW_BYTES).contains(&memory.sensing), "{memory}");
    assert!(memory.total() > memory.sensing + memory.batches);
    let behavior = game.behavior;
    game.world().remove_behavior(behavior).unwrap();
    assert_eq!(game.engine().memory().total(), 0);
}

#[test]
fn views_that_do_not_fit_change_nothing_but_when_rows_are_computed() {
    let (mut unlimited, _) = staggered(usize::MAX);
    let required = unlimited.engine().memory().total();
    let expected = unlimited.ticks(20);
    for views in [0, 1, 2] {
        let limit = required + views * (VIEW_BYTES + 20_000);
        let (mut game, _) = staggered(limit);
        for expected in &expected {
            assert_eq!(&game.tick(), expected);
            assert!(game.engine().memory().total() <= limit);
        }
        assert_eq!(game.engine().memory().sensing / VIEW_BYTES, views);
        assert_eq!(game.stats().faults, 0);
    }
}

/// A view of any size, which notes the bytes of all that are alive.
#[derive(Default)]
struct Blob(Option<(usize, Arc<AtomicUsize>)>);

impl View for Blob {
    fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |(bytes, _)| *bytes)
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        if let Some((bytes, alive)) = &self.0 {
            alive.fetch_sub(*bytes, SeqCst);
        }
    }
}

#[derive(Clone, Default)]
struct BlobSensor {
    bytes: Arc<AtomicUsize>,
    alive: Arc<AtomicUsize>,
}

impl BlobSensor {
    fn behavior(&self, name: &str) -> Behavior {
        Behavior::new(name).sensor("blob", self.clone()).continuous_actions(1).policy(RandomPolicy)
    }
}

impl Sensor for BlobSensor {
    type Param = ();

    fn shape(&self) -> Shape {
        1.into()
    }

    fn sense(&mut self, (): (), mut rows: FieldRows) {
        let bytes = self.bytes.load(SeqCst);
        self.alive.fetch_add(bytes, SeqCst);
        let view = rows.capture_view(|view| *view = Blob(Some((bytes, self.alive.clone()))));
        rows.defer(&view, |_| Some(()), |_, (), cursor| _ = cursor.push(1.0));
    }
}

#[test]
fn views_that_outgrow_the_limit_are_freed_but_for_one() {
    let sensor = BlobSensor::default();
    sensor.bytes.store(VIEW_BYTES, SeqCst);
    let behavior = sensor.behavior("Blob").every(8).latency(8);
    let mut game = Game::new(workers(0).memory_limit(20 * VIEW_BYTES), behavior, 400);
    game.ticks(20);
    assert_eq!(sensor.alive.load(SeqCst), 8 * VIEW_BYTES);
    sensor.bytes.store(30 * VIEW_BYTES, SeqCst);
    game.ticks(20);
    assert_eq!(sensor.alive.load(SeqCst), 30 * VIEW_BYTES);
    assert!(game.engine().memory().sensing < VIEW_BYTES);
    assert_eq!(game.stats().faults, 0);
}

#[test]
fn behaviours_whose_batches_will_overlap_have_their_views_from_the_start() {
    struct Other;
    let sensor = BlobSensor::default();
    sensor.bytes.store(VIEW_BYTES, SeqCst);
    let aligned =
        |name, period, offset| sensor.behavior(name).every(period).aligned(offset).latency(3);
    let mut game = Game::new(workers(0), aligned("First", 50, 5), 1);
    game.world().add_behavior::<Other>(aligned("Other", 51, 20)).unwrap();
    game.world().spawn(Agent::<Other>::default());
    game.ticks(200);
    assert_eq!(sensor.alive.load(SeqCst), 2 * VIEW_BYTES);
}

#[test]
fn views_give_way_to_new_agents() {
    let play = |limit| {
        let (mut game, _) = staggered(limit);
        let mut ticks = game.ticks(10);
        assert!(game.engine().memory().sensing > 4 * VIEW_BYTES);
        game.spawn(400..4000);
        assert!(game.engine().memory().total() <= limit);
        ticks.extend(game.ticks(10));
        assert_eq!(game.stats().faults, 0);
        (ticks, game.engine().memory())
    };
    let (expected, memory) = play(usize::MAX);
    let (ticks, _) = play(memory.total() - memory.sensing);
    assert!(ticks == expected);
}

#[test]
fn a_budget_that_cannot_be_met_is_reported_once_and_agents_still_decide() {
    fn survey_the_world() {
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(1) {}
    }
    let budget = Duration::from_micros(500);
    for (settings, own) in [(workers(0).time_budget(budget), None), (workers(0), Some(budget))] {
        let mut behavior = crate::game::echoing();
        if let Some(budget) = own {
            behavior = behavior.time_budget(budget);
        }
        let mut game = Game::new(settings, behavior, 300);
        game.app.add_systems(Observe, survey_the_world);
        game.ticks(400);
        let [fault] = &game.log().faults[..] else { panic!("{:?}", game.log().faults) };
        assert_eq!(fault.kind(), FaultKind::OverBudget);
        assert_eq!(fault.behavior().is_some(), own.is_some());
        assert!(fault.to_string().contains("it is 500.0µs, and a tick with a single"), "{fault}");
        assert!((0..300).all(|id| !game.decided_on(id).is_empty()));
    }
}
