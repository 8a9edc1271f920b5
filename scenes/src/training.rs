//! A [`Simulation`] with a trainer in place of its policy, or with a policy that learns in play.

use crate::{Error, LoadedScene, PolicyChoice, Simulation};
use bevy_app::FixedUpdate;
use bevy_ecs::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use throng::training::{Aggregation, Exchange, Reply, Status, Trainer};
use throng::{Engine, PlayLearning, ThrongSystems};

/// The scene as its trainer has changed it.
#[derive(Resource)]
struct Tuned {
    scene: LoadedScene,
    /// Why it could not follow the trainer.
    refusal: Option<throng::Error>,
    /// Whether the trainer has reset the scene on this tick.
    was_reset: Arc<AtomicBool>,
}

/// Passes a trainer's calls on, and notes its resets.
struct Watched<T>(T, Arc<AtomicBool>);

impl<T: Trainer> Trainer for Watched<T> {
    fn attached(&mut self, exchange: &mut Exchange) -> Result<(), throng::Error> {
        self.0.attached(exchange)
    }

    fn exchange(&mut self, exchange: &mut Exchange) -> Result<Reply, throng::Error> {
        self.0.exchange(exchange).inspect(|&reply| self.1.store(reply == Reply::Reset, Relaxed))
    }
}

fn follow_trainer(world: &mut World, redraws: bool) {
    world.resource_scope(|world, mut tuned: Mut<Tuned>| {
        if tuned.refusal.is_none() {
            tuned.refusal =
                tuned.scene.follow_trainer(world, redraws).err().map(throng::Error::training);
        }
    });
}

impl LoadedScene {
    /// Learning in play, with the scene's settings for training. It goes on from the policy if that
    /// is a file or `trained`, and otherwise starts from nothing.
    ///
    /// # Errors
    /// If the policy is the script, or cannot be read.
    pub fn play_learning(&self) -> Result<PlayLearning, Error> {
        /// A new network can take the trainer's own rate.
        const FROM_NOTHING: &str = "(learning_rate: 0.003)";
        let learning = match &self.options.policy {
            PolicyChoice::Default | PolicyChoice::Random => {
                PlayLearning::untrained().config(FROM_NOTHING)
            }
            choice => {
                let cause =
                    "a script cannot learn; distil it into a model first, with `throng distill`";
                PlayLearning::from_model(
                    self.scene.model(choice)?.ok_or(Error::Input(cause.into()))?,
                )
            }
        };
        Ok(learning.config(self.entry.training))
    }
}

impl Simulation {
    /// Has every behaviour learn as the scene runs.
    ///
    /// # Errors
    /// As for [`Engine::start_learning`].
    pub fn start_learning(&mut self, learning: &PlayLearning) -> Result<(), Error> {
        let mut engine = self.world_mut().resource_mut::<Engine>();
        for behavior in Vec::from_iter(engine.behaviors()) {
            engine.start_learning(behavior, learning)?;
        }
        Ok(())
    }

    /// Builds the scene's world, with a trainer in place of its policy. The trainer's parameters
    /// change the scene's, and it is sent the share of episodes that are won.
    ///
    /// # Errors
    /// As for [`Self::new`] and [`Engine::attach_trainer`].
    pub fn with_trainer(scene: &LoadedScene, trainer: impl Trainer) -> Result<Self, Error> {
        let (mut scene, was_reset) = (scene.clone(), Arc::<AtomicBool>::default());
        // The policy never runs, so the scene's model need not fit the run's fields or timing.
        scene.options.policy = PolicyChoice::Random;
        scene.options.threads.get_or_insert(0);
        let mut simulation = Self::new(&scene)?;
        let world = simulation.world_mut();
        world.resource_mut::<Engine>().attach_trainer(Watched(trainer, was_reset.clone()))?;
        scene.follow_trainer(world, false)?;
        // A reset that brings a new lesson begins its episodes on the same tick.
        let follow = |world: &mut World| follow_trainer(world, false);
        let follow = follow.after(ThrongSystems::Dispatch).before(ThrongSystems::Act);
        simulation.app.add_systems(FixedUpdate, follow);
        simulation.app.insert_resource(Tuned { scene, refusal: None, was_reset });
        Ok(simulation)
    }

    /// Finds a run's mistakes before a trainer has been disturbed.
    #[cfg(feature = "mlagents")]
    pub(crate) fn check_trainable(scene: &LoadedScene) -> Result<(), Error> {
        struct Nobody;
        impl Trainer for Nobody {
            fn exchange(&mut self, _: &mut Exchange) -> Result<Reply, throng::Error> {
                Ok(Reply::Stop)
            }
        }
        Self::with_trainer(scene, Nobody).map(drop)
    }

    /// Whether a trainer or a recorder is attached, or how it left.
    pub fn training(&self) -> Status {
        let refusal = self.app.world().get_resource::<Tuned>().and_then(|it| it.refusal.clone());
        refusal.map_or_else(|| self.engine().training().clone(), Status::Failed)
    }

    /// After a tick: reports its wins, and draws the samplers for the episodes that begin next.
    pub(crate) fn serve_trainer(&mut self) {
        let Some(tuned) = self.app.world().get_resource::<Tuned>() else { return };
        // An episode that the trainer cut off was neither won nor lost.
        let was_reset = tuned.was_reset.swap(false, Relaxed);
        let scored = self.episodes().filter(|it| !it.is_opponent && !was_reset);
        let (mut episodes, mut wins) = (0, 0);
        for episode in scored {
            episodes += 1;
            wins += usize::from(episode.is_win);
        }
        let world = self.world_mut();
        let mut engine = world.resource_mut::<Engine>();
        for is_win in (0..episodes).map(|index| index < wins) {
            engine.report_statistic("Environment/Win Rate", is_win.into(), Aggregation::Mean);
        }
        let has_starts = engine.behaviors().any(|id| engine.starting_episodes(id).next().is_some());
        follow_trainer(world, has_starts);
        if world.resource::<Tuned>().refusal.is_some() {
            // Between ticks, dropping a trainer cannot fail.
            drop(world.resource_mut::<Engine>().detach());
        }
    }
}
