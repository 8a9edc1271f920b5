//! The most that threads could give: one-thread processes that share the agents and nothing else.

use super::setup::{Mode, Setup, Size, name, take_turn};
use crate::measure::decisions_per_second;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;
use throng_benches::Result;

/// The world of one such process.
#[derive(clap::Args)]
pub(crate) struct Share {
    size: Size,
    mode: Mode,
    agents: usize,
}

/// For each number of microseconds on standard input, takes a turn and writes its rate.
pub(crate) fn serve(&Share { size, mode, agents }: &Share) -> Result {
    let mut world = Setup { size, mode, workers: 0 }.start(agents)?;
    for line in std::io::stdin().lines() {
        let ticks = take_turn(&mut *world, Duration::from_micros(line?.parse()?));
        writeln!(std::io::stdout(), "{}", decisions_per_second(&ticks))?;
    }
    Ok(())
}

struct Process {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Drop for Process {
    fn drop(&mut self) {
        // It fails only if the process has already ended.
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

pub(super) struct Ceiling(Vec<Process>);

impl Ceiling {
    /// A process for each of the setup's threads, unless there is one thread or too few agents.
    pub(super) fn start(setup: Setup, agents: usize) -> Result<Option<Self>> {
        let count = setup.workers + 1;
        if count == 1 || agents < count {
            return Ok(None);
        }
        let start = |index: usize| {
            let share = (agents + index) / count;
            let mut child = Command::new(std::env::current_exe()?)
                .args(["scaling-share", &name(setup.size), &name(setup.mode), &share.to_string()])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()?;
            let pipes = child.stdin.take().zip(child.stdout.take());
            let (requests, replies) = pipes.ok_or("a process has no pipes")?;
            Ok(Process { child, requests, replies: BufReader::new(replies) })
        };
        let mut ceiling = Self((0..count).map(start).collect::<Result<_>>()?);
        // An answer shows that each has made its world.
        ceiling.take_turn(Duration::ZERO)?;
        Ok(Some(ceiling))
    }

    /// The decisions a second of all of them, running at once.
    pub(super) fn take_turn(&mut self, length: Duration) -> Result<f64> {
        for process in &mut self.0 {
            process.requests.write_all(format!("{}\n", length.as_micros()).as_bytes())?;
        }
        let mut total = 0.0;
        for process in &mut self.0 {
            let mut reply = String::new();
            if process.replies.read_line(&mut reply)? == 0 {
                return Err("one of the independent processes ended early".into());
            }
            total += reply.trim().parse::<f64>()?;
        }
        Ok(total)
    }
}
