//! Notices that a game is running and none of its agents is deciding.

use crate::error::{Error, Result};
use crate::training::warn;
use std::time::{Duration, Instant};

const WARN_AFTER: Duration = Duration::from_secs(5);
/// Long enough for a game to load its assets.
const FAIL_AFTER: Duration = Duration::from_secs(60);
/// A longer frame was spent waiting for a trainer, in a debugger or suspended.
const MAX_FRAME: Duration = Duration::from_millis(250);

pub(in crate::training) struct Stall {
    decisions: u64,
    wait: Option<Wait>,
    has_warned: bool,
}

/// The frames since the count of decisions was first seen to stand still.
struct Wait {
    first_tick: u64,
    last_frame: Instant,
    length: Duration,
}

impl Stall {
    pub(in crate::training) fn new() -> Self {
        Self { decisions: 0, wait: None, has_warned: false }
    }

    /// Call it on every frame, with the counts so far.
    pub(in crate::training) fn check(&mut self, decisions: u64, ticks: u64) -> Result {
        if std::mem::replace(&mut self.decisions, decisions) != decisions {
            self.wait = None;
            return Ok(());
        }
        self.note_idle_frame(Instant::now(), ticks)
    }

    fn note_idle_frame(&mut self, now: Instant, ticks: u64) -> Result {
        let new = Wait { first_tick: ticks, last_frame: now, length: Duration::ZERO };
        let wait = self.wait.get_or_insert(new);
        wait.length += (now - wait.last_frame).min(MAX_FRAME);
        wait.last_frame = now;
        let (waited, first_tick) = (wait.length, wait.first_tick);
        let message = || {
            let cause = match ticks.saturating_sub(first_tick) {
                0 => "Throng has not ticked: the app needs `TimePlugin`, a clock that is not paused, \
                      and to be in a state in which `ThrongSystems::Tick` runs".to_owned(),
                ticks => format!(
                    "Throng has run {ticks} ticks, so check that agents are spawned, are not paused, \
                     and have no faults"
                ),
            };
            format!("no agent has decided for {} seconds. {cause}", waited.as_secs())
        };
        if waited >= FAIL_AFTER {
            return Err(Error::training(message()));
        }
        if waited >= WARN_AFTER && !std::mem::replace(&mut self.has_warned, true) {
            warn(message());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minute_of_idle_frames_fails_and_one_long_frame_does_not() {
        let mut stall = Stall::new();
        let mut now = Instant::now();
        let mut idle_for = |length| {
            now += length;
            stall.note_idle_frame(now, 0)
        };
        idle_for(Duration::ZERO).unwrap();
        idle_for(Duration::from_secs(3600)).unwrap();
        let frame = Duration::from_millis(100);
        (0..590).for_each(|_| idle_for(frame).unwrap());
        let error = (0..10).try_for_each(|_| idle_for(frame)).unwrap_err();
        assert!(error.to_string().contains("no agent has decided for 60 seconds"), "{error}");
    }
}
