//! Mistakes are refused before the first decision, with their cause.

use crate::game::{Game, echo, echoing, workers};
use bevy_ecs::prelude::*;
use std::time::Duration;
use throng::policies::{Mismatch, Runner, RunnerSetup};
use throng::prelude::*;
use throng::{Error, Policy, Settings};

fn refusal(settings: Settings, behavior: Behavior) -> String {
    let mut world = World::new();
    throng::install(&mut world, &mut Schedule::default(), settings);
    let error = world.add_behavior::<()>(behavior).unwrap_err();
    assert_eq!(world.resource::<Engine>().behaviors().count(), 0);
    error.to_string()
}

#[test]
fn invalid_behaviours() {
    let bare = || Behavior::new("Echo");
    let cases = [
        (echoing().every(0), "the period is 0; it must be from 1 to 3600"),
        (echoing().every(2).latency(3), "the latency of 3 ticks is above the period of 2"),
        (echoing().on_request().latency(256), "from 0 to 255"),
        (echoing().every(5).aligned(5), "the aligned offset is 5"),
        (echoing().stagger_group(0), "the stagger group is 0"),
        (echoing().max_decisions(0), "at least 1"),
        (echoing().time_budget(Duration::ZERO), "above zero"),
        (echoing().episode_limit(0), "at least 1 tick"),
        (echoing().field("who", 1), "two fields named `who`"),
        (echoing().field("none", 0), "the width of the field `none` is 0"),
        (echoing().field("vast", usize::MAX), "the width of the field `vast`"),
        (echoing().field("vast", [1 << 40, 1 << 40]), "the width of the field `vast`"),
        (echoing().stack("woh", 2), "`who`"),
        (echoing().stack("who", 0), "the number of frames"),
        (echoing().discrete_actions([2, 0]), "no choices"),
        (echoing().discrete_actions([usize::MAX, 2]), "the number of discrete choices"),
        (echoing().continuous_actions(0), "no actions"),
        (bare().continuous_actions(1).policy(echo()), "the number of fields is 0"),
        (bare().field("who", 2).continuous_actions(1), "no policy"),
    ];
    for (behavior, cause) in cases {
        let message = refusal(workers(0), behavior);
        assert!(message.contains("`Echo`") && message.contains(cause), "{message}");
    }
}

#[test]
fn lockstep_refuses_what_depends_on_the_clock() {
    let (lockstep, budget) = (|| workers(0).lockstep(true), Duration::from_millis(1));
    assert!(refusal(lockstep(), echoing().latency(Latency::WhenReady)).contains("fixed latency"));
    assert!(refusal(lockstep(), echoing().time_budget(budget)).contains("time budget"));
    assert!(refusal(lockstep().time_budget(budget), echoing()).contains("time budget"));
    let mut game = Game::new(lockstep(), echoing(), 1);
    assert!(game.retime(|timing| timing.latency = Latency::WhenReady).is_err());
}

struct Picky;

impl Policy for Picky {
    fn name(&self) -> &str {
        "picky"
    }

    fn runner(&self, setup: &RunnerSetup) -> Result<Box<dyn Runner>, Mismatch> {
        Err(Mismatch::new(format!("I do not like {}", setup.spec.observations())))
    }
}

#[test]
fn a_policy_that_does_not_fit_is_refused_and_the_old_one_stays() {
    let mut game = Game::new(workers(0), echoing(), 1);
    let error = game.set_policy("default", Picky).unwrap_err();
    assert!(
        matches!(error, Error::Mismatch { .. }) && error.to_string().contains("`who` [2]"),
        "{error}"
    );
    assert!(
        game.set_policy("defualt", RandomPolicy).unwrap_err().to_string().contains("`default`")
    );
    let behavior = game.behavior;
    let mut engine = game.world().resource_mut::<Engine>();
    assert!(engine.add_policy(behavior, "default", RandomPolicy).is_err());
    engine.add_policy(behavior, "easy", RandomPolicy).unwrap();
    assert_eq!(game.tick()[&0].continuous[1], 2.0);
    game.with(0, |agents, agent| agents.use_policy(agent, "easy")).unwrap();
}

#[test]
fn agents_that_cannot_join_are_reported() {
    let mut game = Game::new(workers(0), echoing().every(4).latency(3), 1);
    game.spawn([0]);
    game.spawn_with(1, AgentSetup::default().policy("defualt"));
    game.spawn_with(2, AgentSetup::default().period(2));
    game.tick();
    let causes = ["already has the id 0", "`default`", "above the period of 2"];
    assert_eq!((game.log().faults.len(), game.engine().agent_count(game.behavior)), (3, 1));
    for (fault, cause) in game.log().faults.iter().zip(causes) {
        assert!(fault.to_string().contains(cause), "{fault}");
    }
}

#[test]
fn a_name_is_used_once_and_the_engine_must_be_installed() {
    let mut game = Game::new(workers(0), echoing(), 0);
    assert!(
        game.world().add_behavior::<()>(echoing()).unwrap_err().to_string().contains("already")
    );
    assert!(matches!(World::new().add_behavior::<()>(echoing()), Err(Error::NotInstalled)));
    let behavior = game.behavior;
    let error = game.world().reserve_agents(behavior, usize::MAX).unwrap_err();
    assert!(error.to_string().contains("33554432"), "{error}");
}
