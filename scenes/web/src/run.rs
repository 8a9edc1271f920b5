//! One run of a scene, which the page ticks and draws.

use crate::host::Stage;
use crate::{UploadedModel, mode};
use bevy_ecs::change_detection::Mut;
use bevy_math::Vec2;
use bevy_time::{Fixed, Time};
use std::collections::VecDeque;
use throng::{BehaviorId, Engine, Timing};
use throng_scenes::page::{self, Picture};
use throng_scenes::{Catalog, LoadedScene, PolicyChoice, Simulation};
use wasm_bindgen::prelude::*;

/// How many of the latest episodes the mean reward is taken over.
const RECENT_EPISODES: usize = 200;

/// A scene that is running.
#[wasm_bindgen]
pub struct Run {
    scene: LoadedScene,
    simulation: Simulation,
    /// Every built-in scene has just one.
    behavior: BehaviorId,
    scenes_own_timing: Timing,
    picture: Picture,
    recent_rewards: VecDeque<f32>,
}

#[wasm_bindgen]
impl Run {
    /// Starts a scene with the best policy that comes with it.
    ///
    /// # Errors
    /// If there is no such scene, or it cannot have this many agents.
    #[wasm_bindgen(constructor)]
    pub fn new(name: &str, agents: usize, is_lockstep: bool) -> Result<Self, JsError> {
        let mut scene = Catalog::builtin().open(name)?;
        scene.options.agents = agents;
        scene.options.lockstep = is_lockstep;
        if page::has_trained_policy(&scene) {
            scene.options.policy = PolicyChoice::Trained;
        }
        let simulation = Simulation::new(&scene)?;
        let engine = simulation.engine();
        let behavior = engine.behaviors().next();
        let timing = behavior.and_then(|behavior| engine.timing(behavior));
        let (Some(behavior), Some(scenes_own_timing)) = (behavior, timing) else {
            return Err(JsError::new(&format!("`{name}` has no behaviour")));
        };
        Ok(Self {
            scene,
            simulation,
            behavior,
            scenes_own_timing,
            picture: Picture::default(),
            recent_rewards: VecDeque::with_capacity(RECENT_EPISODES),
        })
    }

    /// Gives the agents a visitor's model.
    ///
    /// # Errors
    /// If it does not fit the scene.
    #[wasm_bindgen(js_name = useModel)]
    pub fn use_model(&mut self, model: &UploadedModel) -> Result<(), JsError> {
        let behavior = self.behavior;
        Ok(self.engine_mut().set_policy(behavior, "default", model.model().clone())?)
    }

    /// Gives the agents a new network, which learns as they play.
    ///
    /// # Errors
    /// If there is no memory for it.
    pub fn learn(&mut self) -> Result<(), JsError> {
        let mut untrained = self.scene.clone();
        untrained.options.policy = PolicyChoice::Random;
        Ok(self.simulation.start_learning(&untrained.play_learning()?)?)
    }

    /// Changes how decisions are scheduled.
    ///
    /// # Errors
    /// If there is no such mode, or no memory for it.
    #[wasm_bindgen(js_name = setMode)]
    pub fn set_mode(&mut self, mode: &str) -> Result<(), JsError> {
        let behavior = self.behavior;
        let timing = mode::timing(mode, self.scenes_own_timing)?;
        Ok(self.engine_mut().set_timing(behavior, timing)?)
    }

    /// Runs one tick, and returns the milliseconds that the engine took of it.
    pub fn tick(&mut self) -> f64 {
        self.simulation.tick();
        for scored in self.simulation.episodes().filter(|scored| !scored.is_opponent) {
            if self.recent_rewards.len() == RECENT_EPISODES {
                self.recent_rewards.pop_front();
            }
            self.recent_rewards.push_back(scored.episode.reward + scored.episode.group_reward);
        }
        1e3 * self.simulation.engine().stats().last_tick.engine().as_secs_f64()
    }

    /// Paints the scene on a stage of this size in pixels.
    pub fn draw(&mut self, stage: &Stage, width: f32, height: f32, shows_all: bool) {
        self.picture.paint(&mut self.simulation, Vec2::new(width, height), shows_all);
        stage.paint(self.picture.positions(), self.picture.colors(), self.picture.triangles());
    }

    /// The milliseconds from one tick to the next, at the scene's normal speed.
    #[wasm_bindgen(js_name = tickLength)]
    pub fn tick_length(&mut self) -> f64 {
        1e3 * self.simulation.world_mut().resource::<Time<Fixed>>().timestep().as_secs_f64()
    }

    /// The ticks between an agent's decisions, unless it decides on request.
    pub fn period(&self) -> Option<u32> {
        self.scenes_own_timing.period
    }

    /// The scene's policy, as `--policy` names it.
    #[wasm_bindgen(js_name = builtInPolicy)]
    pub fn built_in_policy(&self) -> String {
        let is_trained = self.scene.options.policy == PolicyChoice::Trained;
        if is_trained { "trained" } else { "default" }.to_owned()
    }

    /// How many decisions there have been.
    pub fn decisions(&self) -> f64 {
        self.simulation.engine().stats().decisions as f64
    }

    /// The mean reward of the latest episodes, once one has finished.
    #[wasm_bindgen(js_name = episodeReward)]
    pub fn episode_reward(&self) -> Option<f32> {
        let count = self.recent_rewards.len();
        (count > 0).then(|| self.recent_rewards.iter().sum::<f32>() / count as f32)
    }

    /// How many updates learning has made.
    pub fn updates(&self) -> f64 {
        let progress = self.simulation.engine().learning_progress(self.behavior);
        progress.map_or(0.0, |progress| progress.updates as f64)
    }

    /// The mean reward of the decisions that the latest update learnt from.
    #[wasm_bindgen(js_name = decisionReward)]
    pub fn decision_reward(&self) -> Option<f32> {
        self.simulation.engine().learning_progress(self.behavior)?.mean_reward
    }

    /// The checksum of every action so far, as `throng run` prints it.
    pub fn checksum(&self) -> String {
        self.simulation.report().action_checksum
    }
}

impl Run {
    fn engine_mut(&mut self) -> Mut<'_, Engine> {
        self.simulation.world_mut().resource_mut()
    }
}
