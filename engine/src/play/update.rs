//! Runs an update in short steps: on the pool behind all decisions, or in slices with no workers.

use super::step_timer::StepTimer;
use crate::learning::{Diverged, Plan, Ppo, Rollout, SavedPpo, UpdateSteps};
use crate::pool::{Job, JobHandle, Order, Pool, Reservation, lock};
use crate::schedule::usable;
use crate::trace::span;
use bevy_platform::time::Instant;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use throng_policies::learning::ActorPolicy;

/// Every batch of decisions has an earlier one.
const LAST_DEADLINE: u64 = u64::MAX;
/// Saving what has been learnt, and writing the spare policy.
const CLOSING_STEPS: usize = 2;

/// When new weights land.
#[derive(Clone, Copy)]
pub(super) enum Pace {
    /// This many ticks after the update began.
    Ticks(u32),
    /// When they are ready.
    Budget(Duration),
}

/// All that an update works on. Between updates it is the caller's.
pub(super) struct Work {
    pub(super) ppo: Ppo,
    pub(super) rollout: Rollout,
    /// The policy that is not playing.
    pub(super) spare: ActorPolicy,
    /// What the latest update has learnt, and the mean reward that it learnt from.
    pub(super) learnt: SavedPpo,
    pub(super) mean_reward: f32,
    stage: Stage,
}

enum Stage {
    Learning(UpdateSteps),
    Saving,
    WritingWeights,
    Done,
    Failed,
}

impl Work {
    pub(super) fn new(ppo: Ppo, rollout: Rollout, spare: ActorPolicy) -> Self {
        Self { learnt: ppo.save(), ppo, rollout, spare, mean_reward: 0.0, stage: Stage::Done }
    }

    pub(super) fn write_spare(&self) {
        let actor = self.ppo.actor();
        self.spare.set_weights(actor.parameters(), actor.normalizer());
    }

    fn has_steps_left(&self) -> bool {
        !matches!(self.stage, Stage::Done | Stage::Failed)
    }

    fn step(&mut self) {
        span!("throng::learn");
        match &mut self.stage {
            Stage::Learning(steps) => match steps.step(&mut self.ppo, &mut self.rollout) {
                Ok(()) if steps.is_done() => self.stage = Stage::Saving,
                Ok(()) => {}
                Err(Diverged) => self.stage = Stage::Failed,
            },
            Stage::Saving => {
                self.ppo.save_into(&mut self.learnt);
                self.mean_reward = self.rollout.mean_reward();
                self.stage = Stage::WritingWeights;
            }
            Stage::WritingWeights => {
                self.write_spare();
                self.stage = Stage::Done;
            }
            Stage::Done | Stage::Failed => {}
        }
    }
}

impl Job for Mutex<Work> {
    fn run_unit(&self, _: usize) {
        lock(self).step();
    }
}

pub(super) struct Update {
    work: Arc<Mutex<Work>>,
    pace: Pace,
    run: Option<Run>,
    timer: StepTimer,
    _job: Reservation,
}

/// An update that is under way.
struct Run {
    first_tick: u64,
    max_steps: usize,
    /// `None` with no workers, when `steps_taken` counts the slices' steps.
    job: Option<JobHandle>,
    steps_taken: usize,
}

impl Update {
    pub(super) fn new(work: Work, pace: Pace, pool: &Pool) -> Self {
        let work = Arc::new(Mutex::new(work));
        Self { work, pace, run: None, timer: StepTimer::default(), _job: pool.reserve(1) }
    }

    pub(super) fn is_running(&self) -> bool {
        self.run.is_some()
    }

    /// It must not be running, or this could wait for a worker.
    pub(super) fn work(&self) -> MutexGuard<'_, Work> {
        lock(&self.work)
    }

    pub(super) fn start(&mut self, steps: UpdateSteps, plan: &Plan, tick: u64, pool: &Pool) {
        let mut work = self.work();
        work.stage = Stage::Learning(steps);
        let max_steps = UpdateSteps::max_count(plan, &work.rollout) + CLOSING_STEPS;
        drop(work);
        let job = (pool.workers() > 0)
            .then(|| pool.submit(self.work.clone(), max_steps, Order::InTurn, LAST_DEADLINE));
        self.run = Some(Run { first_tick: tick, max_steps, job, steps_taken: 0 });
    }

    /// With no workers, does this tick's share of the steps.
    pub(super) fn run_slice(&mut self, tick: u64) {
        let Some(run) = self.run.as_mut().filter(|run| run.job.is_none()) else { return };
        let mut work = lock(&self.work);
        match self.pace {
            Pace::Ticks(ticks) => {
                let share = (tick - run.first_tick + 1) as f64 / f64::from(ticks);
                while (run.steps_taken as f64) < share * run.max_steps as f64
                    && work.has_steps_left()
                {
                    work.step();
                    run.steps_taken += 1;
                }
            }
            Pace::Budget(budget) => {
                let allowed = Duration::from_nanos(usable(budget) as u64);
                step_within(&mut work, allowed, &mut self.timer);
            }
        }
    }

    /// Ends the update if it is due, doing or awaiting whatever is left of it.
    pub(super) fn collect(&mut self, tick: u64) -> Option<Result<(), Diverged>> {
        let run = self.run.as_ref()?;
        let is_due = match (self.pace, &run.job) {
            (Pace::Ticks(ticks), _) => tick >= run.first_tick + u64::from(ticks),
            (Pace::Budget(_), Some(job)) => job.is_done(),
            (Pace::Budget(_), None) => !self.work().has_steps_left(),
        };
        if !is_due {
            return None;
        }
        if let Some(job) = self.run.take()?.job {
            job.finish();
        }
        let mut work = self.work();
        while work.has_steps_left() {
            work.step();
        }
        Some(if matches!(work.stage, Stage::Done) { Ok(()) } else { Err(Diverged) })
    }

    /// Stops it part of the way. Returns whether it was running, in which case its networks must be restored.
    pub(super) fn cancel(&mut self) -> bool {
        let Some(run) = self.run.take() else { return false };
        if let Some(job) = run.job {
            job.cancel();
        }
        true
    }
}

/// Takes one step, and more for as long as the next should end in time.
fn step_within(work: &mut Work, allowed: Duration, timer: &mut StepTimer) {
    let start = Instant::now();
    timer.begin_tick();
    while work.has_steps_left() {
        work.step();
        if !timer.has_time_for_another(start.elapsed(), allowed) {
            return;
        }
    }
}
