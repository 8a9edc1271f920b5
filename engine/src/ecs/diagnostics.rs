//! The engine's counters and times as Bevy diagnostics.

use crate::{Engine, ThrongPlugin, ThrongSystems};
use bevy_app::{App, Plugin};
use bevy_diagnostic::{Diagnostic, DiagnosticPath, Diagnostics, RegisterDiagnostic};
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
}

type Paths = ThrongDiagnosticsPlugin;

fn millis(time: Duration) -> f64 {
    1e3 * time.as_secs_f64()
}

/// Each path, its unit, and how to read it.
static GAUGES: [(DiagnosticPath, &str, fn(&Engine) -> f64); 12] = [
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
];

impl Plugin for ThrongDiagnosticsPlugin {
    fn build(&self, app: &mut App) {
        for (path, unit, _) in &GAUGES {
            app.register_diagnostic(Diagnostic::new(path.clone()).with_suffix(*unit));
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

fn measure(engine: Res<Engine>, mut diagnostics: Diagnostics) {
    GAUGES.iter().for_each(|(path, _, read)| diagnostics.add_measurement(path, || read(&engine)));
}
