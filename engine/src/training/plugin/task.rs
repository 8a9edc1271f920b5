//! What a game that was not started for play is doing, from its first frame to its exit.

use super::TrainingPlugin;
use super::arguments::{Mode, PythonOptions};
use super::evaluation::Evaluation;
use crate::error::{Error, Result};
use crate::training::launch::LaunchArguments;
use crate::training::run::{Stall, TrainingRun, write_manifests};
use crate::training::{DistillationRun, Parameter, PipeTrainer, Status, warn};
use crate::{BehaviorId, Engine};
use bevy_app::AppExit;
use bevy_ecs::prelude::*;
use std::fmt::Display;
use std::io::Write;

/// What shells report for a process that Ctrl-C stopped.
const STOPPED: u8 = 130;

#[derive(Resource)]
pub(super) struct Task {
    work: Work,
    prints_json: bool,
    stall: Stall,
}

enum Work {
    Train(Box<TrainingRun>),
    Evaluate(Evaluation),
    Distill(DistillationRun),
    Python(PythonLink),
    MlAgents,
}

impl Task {
    /// Call it once the game's start-up systems have run.
    pub(super) fn start(plugin: &TrainingPlugin, world: &mut World) -> Result<Option<Self>> {
        if let Mode::Invalid(error) = &plugin.arguments.mode {
            return Err(error.clone());
        }
        let mut engine = world.get_resource_mut::<Engine>().ok_or(Error::NotInstalled)?;
        let work = match &plugin.arguments.mode {
            Mode::Play | Mode::Invalid(_) => return Ok(None),
            Mode::Train(options) => {
                let mut run = TrainingRun::new(&plugin.request(options))?;
                engine.attach_trainer(run.trainer())?;
                run.start()?;
                Work::Train(Box::new(run))
            }
            Mode::Evaluate(options) => Work::Evaluate(Evaluation::new(options.clone(), world)?),
            Mode::Distill(options) => {
                let mut run = DistillationRun::new(options.request()?)?;
                engine.attach_trainer(run.trainer())?;
                run.start()?;
                Work::Distill(run)
            }
            Mode::WriteManifest(model) => {
                print!("{}", write_manifests(&engine, model)?);
                world.write_message(AppExit::Success);
                return Ok(None);
            }
            Mode::Python(options) => {
                Work::Python(PythonLink::attach(options.clone(), &mut engine)?)
            }
            // A game that also has `MlAgentsPlugin` leaves the link to that.
            Mode::MlAgents { .. } if plugin.has_mlagents_plugin => return Ok(None),
            Mode::MlAgents { port } => {
                attach_mlagents(*port, &plugin.arguments.launch, &mut engine)?;
                Work::MlAgents
            }
        };
        Ok(Some(Self { work, prints_json: plugin.arguments.json, stall: Stall::new() }))
    }

    /// Returns whether it is done.
    pub(super) fn after_frame(&mut self, world: &mut World) -> Result<bool> {
        let mut engine = world.get_resource_mut::<Engine>().ok_or(Error::NotInstalled)?;
        let (decisions, ticks) = (engine.stats().decisions, engine.tick());
        match &mut self.work {
            Work::Train(run) => run.after_tick(ticks)?,
            Work::Distill(run) => {
                let lines = run.after_tick(ticks)?;
                if !self.prints_json {
                    print(&lines, false);
                }
            }
            _ => self.stall.check(decisions, ticks)?,
        }
        match &mut self.work {
            Work::Evaluate(evaluation) => return evaluation.after_frame(world),
            Work::Python(link) => link.follow(&mut engine)?,
            Work::Train(_) | Work::Distill(_) | Work::MlAgents => {}
        }
        match engine.training() {
            Status::Failed(error) => Err(error.clone()),
            status => Ok(!matches!(status, Status::Training)),
        }
    }

    /// Saves and prints the results. `outcome` is what [`Self::after_frame`] gave last, so it is
    /// false if the app is exiting for a reason of its own.
    pub(super) fn finish(self, outcome: Result<bool>, world: &mut World) -> Result<AppExit> {
        if let Some(mut engine) = world.get_resource_mut::<Engine>()
            && matches!(engine.training(), Status::Training)
        {
            // Between ticks, dropping a trainer cannot fail.
            drop(engine.detach());
        }
        match self.work {
            Work::Train(run) => {
                let summary =
                    run.finish(&outcome.map_or_else(Status::Failed, |_| Status::Finished))?;
                print(&summary, self.prints_json);
                Ok(if summary.stopped_early() {
                    AppExit::from_code(STOPPED)
                } else {
                    AppExit::Success
                })
            }
            Work::Distill(run) => {
                let summary =
                    run.finish(&outcome.map_or_else(Status::Failed, |_| Status::Finished))?;
                print(&summary, self.prints_json);
                Ok(AppExit::Success)
            }
            Work::Evaluate(_) if !outcome.clone()? => {
                Err(Error::training("the game exited before its episodes were scored"))
            }
            Work::Evaluate(evaluation) => {
                evaluation.scores().for_each(|score| print(&score, self.prints_json));
                Ok(AppExit::Success)
            }
            Work::Python(_) | Work::MlAgents => outcome.map(|_| AppExit::Success),
        }
    }
}

fn print(result: &(impl Display + serde::Serialize), as_json: bool) {
    let text = match as_json {
        true => serde_json::to_string(result).expect("results are plain data") + "\n",
        false => result.to_string(),
    };
    // The files are safe, whether or not anyone still reads this.
    drop(std::io::stdout().write_all(text.as_bytes()));
}

#[cfg(feature = "mlagents")]
fn attach_mlagents(port: u16, launch: &LaunchArguments, engine: &mut Engine) -> Result {
    engine.attach_trainer(crate::training::MlAgents::connect(port)?.launched_with(launch))
}

#[cfg(not(feature = "mlagents"))]
fn attach_mlagents(_port: u16, _launch: &LaunchArguments, _engine: &mut Engine) -> Result {
    Err(Error::training(
        "`mlagents-learn` started this game, which was built without the feature `mlagents` of `throng`",
    ))
}

/// Keeps the game's behaviours at the timing that Python has asked for.
struct PythonLink {
    options: PythonOptions,
    timed: Vec<BehaviorId>,
}

impl PythonLink {
    fn attach(options: PythonOptions, engine: &mut Engine) -> Result<Self> {
        for (name, value) in &options.parameters {
            engine.parameters().set(name, Parameter::Constant(*value), 0)?;
        }
        let mut link = Self { options, timed: Vec::new() };
        link.follow(engine)?;
        engine.attach_trainer(PipeTrainer::on_stdio()?)?;
        Ok(link)
    }

    fn follow(&mut self, engine: &mut Engine) -> Result {
        loop {
            let Some(id) = engine.behaviors().find(|id| !self.timed.contains(id)) else { break };
            let timing = engine.timing(id).ok_or(Error::UnknownBehavior)?;
            engine.set_timing(id, self.options.applied_to(timing))?;
            self.timed.push(id);
        }
        let agents: usize = engine.behaviors().map(|id| engine.agent_count(id)).sum();
        if let Some(wanted) = self.options.agents.take_if(|_| agents > 0)
            && wanted != agents as u64
        {
            warn(format_args!(
                "Python asked for {wanted} agents, and the game has spawned {agents}; it can read \
                 `--agents=N` from `TrainingPlugin::game_arguments`"
            ));
        }
        Ok(())
    }
}
