//! The engine's counters and times as Bevy diagnostics.

use crate::{BehaviorId, Engine, ThrongPlugin, ThrongSystems, TimeSpent};
use bevy_app::{App, Plugin};
use bevy_diagnostic::{
    Diagnostic, DiagnosticPath, Diagnostics, DiagnosticsStore, RegisterDiagnostic,
};
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::InternedScheduleLabel;
use std::time::Duration;

/// Takes one measurement of each of its paths on every tick. Add it beside [`ThrongPlugin`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ThrongDiagnosticsPlugin;

impl ThrongDiagnosticsPlugin {
    /// The agents of all behaviours.
    pub const AGENTS: DiagnosticPath = DiagnosticPath::const_new("throng/agents");
    /// The decisions that began on a tick.
    pub const DECISIONS: DiagnosticPath = DiagnosticPath::const_new("throng/decisions");
    /// The agents that were due and were left waiting.
    pub const BACKLOG: DiagnosticPath = DiagnosticPath::const_new("throng/backlog");
    /// The background batches so far that a tick had to help or wait for.
    pub const LATE_BATCHES: DiagnosticPath = DiagnosticPath::const_new("throng/late_batches");
    /// The faults so far.
    pub const FAULTS: DiagnosticPath = DiagnosticPath::const_new("throng/faults");
    /// [`Engine::memory`], in MiB.
    pub const MEMORY: DiagnosticPath = DiagnosticPath::const_new("throng/memory");
    /// Milliseconds in Collect.
    pub const COLLECT_TIME: DiagnosticPath = DiagnosticPath::const_new("throng/time/collect");
    /// Milliseconds in Select.
    pub const SELECT_TIME: DiagnosticPath = DiagnosticPath::const_new("throng/time/select");
    /// Milliseconds in the `Observe` schedule and the sensors.
    pub const OBSERVE_TIME: DiagnosticPath = DiagnosticPath::const_new("throng/time/observe");
    /// Milliseconds in Dispatch.
    pub const DISPATCH_TIME: DiagnosticPath = DiagnosticPath::const_new("throng/time/dispatch");
    /// Milliseconds in those four phases together.
    pub const TOTAL_TIME: DiagnosticPath = DiagnosticPath::const_new("throng/time/total");
    /// The milliseconds of that total that went to running a policy or waiting for one.
    pub const POLICY_TIME: DiagnosticPath = DiagnosticPath::const_new("throng/time/policy");
    /// The milliseconds of that total that went to sensors and to their index.
    pub const SENSING_TIME: DiagnosticPath = DiagnosticPath::const_new("throng/time/sensing");
    /// The sensors' index: milliseconds on the thread that runs the ticks, and on the workers.
    pub const INDEX_TIMES: [DiagnosticPath; 2] = [
        DiagnosticPath::const_new("throng/index/on_caller"),
        DiagnosticPath::const_new("throng/index/on_workers"),
    ];
    /// The same for all policies.
    pub const POLICY_TIMES: [DiagnosticPath; 2] = [
        DiagnosticPath::const_new("throng/policy/on_caller"),
        DiagnosticPath::const_new("throng/policy/on_workers"),
    ];

    /// The same for the sensor of one field, such as `throng/sensor/Forager/rays/on_caller`. They
    /// are registered when the sensor first runs.
    pub fn sensor_times(behavior: &str, field: &str) -> [DiagnosticPath; 2] {
        // A part of a path can be neither empty nor hold a slash.
        let part = |name: &str| if name.is_empty() { "_".into() } else { name.replace('/', "_") };
        let sensor = format!("throng/sensor/{}/{}", part(behavior), part(field));
        ["on_caller", "on_workers"]
            .map(|threads| DiagnosticPath::new(format!("{sensor}/{threads}")))
    }
}

type Paths = ThrongDiagnosticsPlugin;

fn millis(time: Duration) -> f64 {
    1e3 * time.as_secs_f64()
}

/// Each path, its unit, and how to read it.
static GAUGES: [(DiagnosticPath, &str, fn(&Engine) -> f64); 13] = [
    (Paths::AGENTS, "", |engine| engine.behaviors().map(|id| engine.agent_count(id) as f64).sum()),
    (Paths::DECISIONS, "", |engine| engine.stats().last_tick.decisions as f64),
    (Paths::BACKLOG, "", |engine| engine.stats().last_tick.backlog as f64),
    (Paths::LATE_BATCHES, "", |engine| engine.stats().late_batches as f64),
    (Paths::FAULTS, "", |engine| engine.stats().faults as f64),
    (Paths::MEMORY, "MiB", |engine| engine.memory().total() as f64 / f64::from(1 << 20)),
    (Paths::COLLECT_TIME, "ms", |engine| millis(engine.stats().last_tick.collect)),
    (Paths::SELECT_TIME, "ms", |engine| millis(engine.stats().last_tick.select)),
    (Paths::OBSERVE_TIME, "ms", |engine| millis(engine.stats().last_tick.observe)),
    (Paths::DISPATCH_TIME, "ms", |engine| millis(engine.stats().last_tick.dispatch)),
    (Paths::TOTAL_TIME, "ms", |engine| millis(engine.stats().last_tick.engine())),
    (Paths::POLICY_TIME, "ms", |engine| millis(engine.stats().last_tick.policy)),
    (Paths::SENSING_TIME, "ms", |engine| millis(engine.stats().last_tick.sensing)),
];

impl Plugin for ThrongDiagnosticsPlugin {
    fn build(&self, app: &mut App) {
        for (path, unit, _) in &GAUGES {
            app.register_diagnostic(Diagnostic::new(path.clone()).with_suffix(*unit));
        }
        for path in [Paths::INDEX_TIMES, Paths::POLICY_TIMES].into_iter().flatten() {
            app.register_diagnostic(Diagnostic::new(path).with_suffix("ms"));
        }
        let schedule =
            app.get_added_plugins::<ThrongPlugin>().first().map(|plugin| plugin.schedule);
        if let Some(schedule) = schedule {
            measure_in(app, schedule);
        }
    }
}

/// Whichever of the two plugins is added second calls this.
pub(super) fn measure_in(app: &mut App, schedule: InternedScheduleLabel) {
    app.add_systems(schedule, measure.after(ThrongSystems::Reset).in_set(ThrongSystems::Tick));
}

/// Turns a running total into a measurement for each tick.
struct Meter {
    paths: [DiagnosticPath; 2],
    so_far: TimeSpent,
}

impl Meter {
    fn new(paths: [DiagnosticPath; 2]) -> Self {
        Self { paths, so_far: TimeSpent::default() }
    }

    fn measure(&mut self, total: TimeSpent, diagnostics: &mut Diagnostics) {
        let [on_caller, on_workers] = &self.paths;
        let before = std::mem::replace(&mut self.so_far, total);
        diagnostics.add_measurement(on_caller, || {
            millis(total.on_caller.saturating_sub(before.on_caller))
        });
        diagnostics.add_measurement(on_workers, || {
            millis(total.on_workers.saturating_sub(before.on_workers))
        });
    }
}

struct SensorMeter {
    behavior: BehaviorId,
    field: String,
    meter: Meter,
}

struct Meters {
    index: Meter,
    policy: Meter,
    sensors: Vec<SensorMeter>,
}

impl Default for Meters {
    fn default() -> Self {
        Self {
            index: Meter::new(Paths::INDEX_TIMES),
            policy: Meter::new(Paths::POLICY_TIMES),
            sensors: Vec::new(),
        }
    }
}

fn measure(
    engine: Res<Engine>,
    mut diagnostics: Diagnostics,
    mut meters: Local<Meters>,
    mut commands: Commands,
) {
    GAUGES.iter().for_each(|(path, _, read)| diagnostics.add_measurement(path, || read(&engine)));
    meters.index.measure(engine.stats().index_time, &mut diagnostics);
    meters.policy.measure(engine.stats().policy_time, &mut diagnostics);

    meters.sensors.retain(|sensor| engine.name(sensor.behavior).is_some());
    for behavior in engine.behaviors() {
        for (field, total) in engine.sensor_times(behavior) {
            let is_its = |it: &&mut SensorMeter| it.behavior == behavior && it.field == field;
            if let Some(sensor) = meters.sensors.iter_mut().find(is_its) {
                sensor.meter.measure(total, &mut diagnostics);
                continue;
            }
            let paths = Paths::sensor_times(engine.name(behavior).unwrap_or_default(), field);
            let meter = Meter { paths: paths.clone(), so_far: total };
            meters.sensors.push(SensorMeter { behavior, field: field.to_owned(), meter });
            commands.queue(|world: &mut World| register(world, paths));
        }
    }
}

fn register(world: &mut World, paths: [DiagnosticPath; 2]) {
    let mut store = world.get_resource_or_init::<DiagnosticsStore>();
    for path in paths {
        store.add(Diagnostic::new(path).with_suffix("ms"));
    }
}
