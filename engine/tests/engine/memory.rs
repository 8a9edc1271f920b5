//! The memory report, the limit, and letting go. Live bytes are counted in `benches/tests`.

use crate::game::{Game, echo, echoing, workers};
use crate::gate::Gate;
use std::sync::Arc;
use throng::prelude::*;
use throng::{Error, FaultKind};

#[test]
fn the_report_follows_the_agents_and_the_row_width() {
    let memory = |width, agents| {
        let mut game = Game::new(workers(0), echoing().field("more", width).every(4), 0);
        let behavior = game.behavior;
        game.world().reserve_agents(behavior, agents).unwrap();
        let reserved = game.engine().memory();
        game.spawn(0..agents as u64);
        assert_eq!(game.engine().memory(), reserved);
        reserved
    };
    let (small, wide, many) = (memory(10, 1000), memory(110, 1000), memory(10, 4000));
    assert_eq!((wide.agents, wide.scratch), (small.agents, small.scratch));
    assert_eq!(wide.batches - small.batches, (1000 / 4 + 8) * 100 * 4);
    assert!(many.agents > 3 * small.agents && many.batches > 3 * small.batches);
}

#[test]
fn passing_the_limit_says_which_memory_and_what_to_change() {
    let mut game = Game::new(workers(0).memory_limit(1_000_000), echoing().field("wide", 1000), 0);
    let (behavior, before) = (game.behavior, game.engine().memory());
    let error = game.world().reserve_agents(behavior, 1000).unwrap_err();
    assert!(
        matches!(error, Error::MemoryLimit { purpose: "batches", needed, .. } if needed.total() > 4_000_000)
    );
    for part in
        ["`Echo`", "memory for batches", "the limit is 1000000 bytes", "`Settings::memory_limit`"]
    {
        assert!(error.to_string().contains(part), "{error}");
    }
    assert_eq!(game.engine().memory(), before);
}

#[test]
fn agents_past_the_limit_are_refused_and_the_rest_go_on() {
    let mut game = Game::new(workers(0).memory_limit(100_000), echoing(), 2000);
    let joined = game.engine().agent_count(game.behavior);
    assert!((100..2000).contains(&joined));
    assert!((95_000..=100_000).contains(&game.engine().memory().total()));
    let fault = &game.log().faults[0];
    assert!(fault.kind() == FaultKind::Refused && fault.to_string().contains("memory_limit"));
    assert_eq!(game.tick().len(), joined);
}

#[test]
fn removing_a_behaviour_frees_it_as_soon_as_its_running_tile_ends() {
    let gate = Gate::closed();
    let policy = Arc::new(gate.around(echo(), 1));
    let mut game = Game::new(workers(1), echoing().policy(policy.clone()).latency(1), 500);
    game.tick();
    gate.await_entry();
    let behavior = game.behavior;
    game.world().remove_behavior(behavior).unwrap();
    assert_eq!((game.engine().memory().total(), game.tick().len()), (0, 0));
    assert!(matches!(game.world().remove_behavior(behavior), Err(Error::UnknownBehavior)));

    // The old agents are not taken for those of a behaviour in the same place.
    game.behavior = game.world().add_behavior::<()>(echoing()).unwrap();
    game.spawn([1000]);
    assert!(game.ticks(2)[1].keys().eq(&[1000]));
    gate.open();
    drop(game);
    assert_eq!((Arc::strong_count(&policy), gate.take_calls().len()), (1, 1));
}

#[test]
fn a_swapped_policy_is_dropped_when_its_last_batch_lands() {
    let policy = Arc::new(echo());
    let mut game = Game::new(workers(1), echoing().policy(policy.clone()).every(2).latency(2), 5);
    game.tick();
    game.set_policy("default", RandomPolicy).unwrap();
    game.tick();
    assert_eq!(Arc::strong_count(&policy), 2);
    game.tick();
    assert_eq!(Arc::strong_count(&policy), 1);
}
