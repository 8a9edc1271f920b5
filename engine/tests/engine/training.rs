//! The seam: what a trainer or a recorder is shown, and what becomes of its answers.

use crate::game::{Game, MODES, Tag, echo, echoing, workers};
use bevy_app::FixedUpdate;
use bevy_ecs::prelude::*;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use throng::prelude::*;
use throng::training::{
    Exchange, Parameter, Parameters, Recorder, Reply, Row, Rows, Status, Trainer,
};
use throng::{Error, FaultKind, Outcome, Overrides};

#[derive(Clone, Debug, PartialEq)]
struct Shown {
    id: u64,
    observation: Vec<f32>,
    reward: f32,
    group_reward: f32,
    is_first: bool,
    outcome: Option<Outcome>,
    action: Vec<f32>,
}

fn shown(row: Row) -> Shown {
    let Row { agent_id: id, reward, group_reward, is_first, outcome, .. } = row;
    let (observation, action) = (row.observation.to_vec(), row.continuous.to_vec());
    Shown { id, observation, reward, group_reward, is_first, outcome, action }
}

#[derive(Default)]
struct Notes {
    exchanges: Vec<Vec<Shown>>,
    next_reply: Option<Result<Reply, Error>>,
    declines: bool,
    answer: f32,
    is_finished: bool,
}

/// Answers each row with its last two values, and notes all that it is shown.
#[derive(Clone, Default)]
struct Spy(Arc<Mutex<Notes>>);

impl Spy {
    fn training(game: &mut Game) -> Self {
        let spy = Self::default();
        game.world().resource_mut::<Engine>().attach_trainer(spy.clone()).unwrap();
        spy
    }

    fn notes(&self) -> std::sync::MutexGuard<'_, Notes> {
        self.0.lock().unwrap()
    }

    fn rows_of(&self, id: u64) -> Vec<Shown> {
        self.notes().exchanges.concat().into_iter().filter(|row| row.id == id).collect()
    }
}

impl Trainer for Spy {
    fn exchange(&mut self, exchange: &mut Exchange) -> Result<Reply, Error> {
        for mut rows in exchange.behaviors() {
            self.record(&rows)?;
            let seen: Vec<_> = rows.deciding().map(shown).collect();
            let notes = self.notes();
            for (index, row) in seen.iter().enumerate().filter(|_| !notes.declines) {
                let [.., id, tick] = row.observation[..] else { unreachable!() };
                rows.set_action(index, &[id, tick, notes.answer, 0.0], &[])?;
            }
        }
        self.notes().next_reply.take().unwrap_or(Ok(Reply::Step))
    }
}

impl Recorder for Spy {
    fn record(&mut self, rows: &Rows) -> Result<(), Error> {
        self.notes().exchanges.push(rows.terminal().chain(rows.deciding()).map(shown).collect());
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Error> {
        self.notes().is_finished = true;
        Ok(())
    }
}

/// Gives each agent 1 on each tick, and group 1 a half.
fn pay(game: &mut Game) {
    let pay = |mut agents: Agents, all: Query<&Agent>| {
        all.iter().for_each(|agent| agents.reward(agent, 1.0));
        agents.reward_group(1, 0.5);
    };
    game.app.add_systems(FixedUpdate, pay.in_set(ThrongSystems::Reward));
}

#[test]
fn a_trainers_actions_land_when_a_policys_would() {
    for (threads, latency) in MODES {
        let run = |is_trained: bool| {
            let behavior = echoing().every(3).stagger_group(2).latency(latency).episode_limit(10);
            let mut game = Game::new(workers(threads), behavior, 7);
            let _spy = is_trained.then(|| Spy::training(&mut game));
            let ticks = game.ticks(30).into_iter().enumerate();
            let seen =
                ticks.flat_map(|(tick, seen)| seen.into_iter().map(move |seen| (tick, seen)));
            let timing = seen.map(|(tick, (id, seen))| {
                (tick, id, seen.continuous[..2].to_vec(), seen.is_new, seen.observed)
            });
            timing.collect::<Vec<_>>()
        };
        assert!(run(true).len() > 100);
        assert_eq!(run(true), run(false), "{threads} workers, latency {latency}");
    }
}

#[test]
fn an_episodes_rows_add_up_to_its_return() {
    // With a limit of 3, some episodes have no decision at all.
    for limit in [3, 7, 11] {
        let behavior = echoing().every(5).stagger_group(1).latency(1).episode_limit(limit);
        let mut game = Game::new(workers(0), behavior, 0);
        let spy = Spy::training(&mut game);
        for id in 0..6 {
            game.spawn_with(id, AgentSetup::default().group(id as u32 % 2));
        }
        pay(&mut game);
        game.ticks(60);
        let (mut open, mut told) = (BTreeMap::new(), Vec::new());
        for row in spy.notes().exchanges.concat() {
            assert_eq!(row.is_first, !open.contains_key(&row.id));
            assert!(!row.is_first || row.outcome.is_some() || row.reward == 0.0);
            let sums = open.entry(row.id).or_insert((0.0, 0.0));
            *sums = (sums.0 + row.reward, sums.1 + row.group_reward);
            told.extend(row.outcome.map(|_| (row.id, open.remove(&row.id).unwrap())));
        }
        let episodes = game.log().episodes.iter().map(|(_, episode)| episode);
        let earned: Vec<_> = episodes
            .map(|episode| (episode.agent_id, (episode.reward, episode.group_reward)))
            .collect();
        assert!(told.len() >= 24);
        assert_eq!(told, earned[..told.len()]);
    }
}

#[test]
fn a_terminal_row_shows_the_last_tick_and_how_it_ended() {
    let behavior = echoing().stack("who", 2).every(4).aligned(2).episode_limit(7);
    let mut game = Game::new(workers(0), behavior, 2);
    let spy = Spy::training(&mut game);
    game.ticks(2);
    game.with(1, |agents, agent| agents.end_episode(agent));
    game.ticks(7);
    let ends =
        |id| spy.rows_of(id).into_iter().filter_map(|row| Some((row.outcome?, row.observation)));
    assert_eq!(Vec::from_iter(ends(0)), [(Outcome::Interrupted, vec![0.0, 6.0, 0.0, 8.0])]);
    assert_eq!(Vec::from_iter(ends(1)), [(Outcome::Ended, vec![1.0, 2.0, 1.0, 4.0])]);
    assert_eq!(spy.notes().exchanges.len(), 3, "terminal rows wait for ticks 6 and 10");
    assert_eq!(spy.rows_of(1)[2].observation, [0.0, 0.0, 1.0, 6.0]);
}

#[test]
fn the_last_agent_to_despawn_repeats_its_last_row() {
    let mut game = Game::new(workers(0), echoing().every(2).aligned(0), 1);
    let spy = Spy::training(&mut game);
    pay(&mut game);
    game.ticks(2);
    game.despawn([0]);
    game.ticks(5);
    let [first, last] = &spy.rows_of(0)[..] else { panic!("{:?}", spy.rows_of(0)) };
    assert_eq!((last.outcome, last.reward), (Some(Outcome::Ended), 2.0));
    assert_eq!(last.observation, first.observation);
}

#[test]
fn an_agent_that_despawns_as_its_episode_ends_has_one_terminal_row() {
    let mut game = Game::new(workers(0), echoing().episode_limit(2), 2);
    let spy = Spy::training(&mut game);
    game.ticks(2);
    game.despawn([0]);
    game.ticks(2);
    let outcomes = Vec::from_iter(spy.rows_of(0).into_iter().map(|row| row.outcome));
    assert_eq!(outcomes, [None, None, Some(Outcome::Interrupted)]);
}

#[test]
fn a_reset_begins_every_episode_with_no_terminal_rows() {
    let mut game = Game::new(workers(1), echoing().every(2).stagger_group(1).latency(1), 4);
    let spy = Spy::training(&mut game);
    pay(&mut game);
    game.ticks(6);
    spy.notes().next_reply = Some(Ok(Reply::Reset));
    game.tick();
    spy.notes().exchanges.clear();
    assert_eq!(game.log().episodes.len(), 4);
    assert!(game.tick().is_empty());
    game.tick();
    let rows = spy.notes().exchanges.concat();
    assert_eq!(rows.len(), 4);
    assert!(rows.iter().all(|row| row.is_first && row.outcome.is_none() && row.reward == 0.0));
}

#[test]
fn a_declined_row_lands_nothing_and_loses_no_reward() {
    let mut game = Game::new(workers(0), echoing().on_request(), 1);
    let spy = Spy::training(&mut game);
    pay(&mut game);
    spy.notes().declines = true;
    game.with(0, |agents, agent| agents.request_decision(agent));
    assert!(game.ticks(2).iter().all(BTreeMap::is_empty));
    spy.notes().declines = false;
    assert_eq!(game.tick().len(), 1);
    game.with(0, |agents, agent| agents.request_decision(agent));
    game.tick();
    let told = spy.rows_of(0).into_iter().map(|row| (row.is_first, row.reward));
    assert_eq!(Vec::from_iter(told), [(true, 0.0), (true, 0.0), (true, 0.0), (false, 3.0)]);
}

#[test]
fn a_request_outlasts_a_trainers_reset_at_any_latency() {
    for latency in [0, 1, 3] {
        let mut game = Game::new(workers(0), echoing().on_request().latency(latency), 1);
        let spy = Spy::training(&mut game);
        spy.notes().next_reply = Some(Ok(Reply::Reset));
        game.with(0, |agents, agent| agents.request_decision(agent));
        let ticks = game.ticks(8);
        assert_eq!(spy.rows_of(0).len(), 2, "latency {latency}");
        assert_eq!(ticks[7][&0].observed, 3, "latency {latency}");
    }
}

#[test]
fn other_policies_play_on_unseen_and_all_do_once_the_trainer_has_gone() {
    for reply in [Ok(Reply::Stop), Err(Error::training("it broke"))] {
        let mut game = Game::new(workers(1), echoing().named_policy("rival", echo()).latency(1), 1);
        game.spawn_with(1, AgentSetup::default().policy("rival"));
        let spy = Spy::training(&mut game);
        spy.notes().answer = -1.0;
        let seen = game.ticks(4).pop().unwrap();
        assert_eq!((seen[&0].continuous[2], seen[&1].continuous[2]), (-1.0, 2.0));
        assert!(spy.rows_of(1).is_empty());
        let is_error = reply.is_err();
        spy.notes().next_reply = Some(reply);
        assert_eq!(game.ticks(3)[2][&0].continuous[2], 1.0);
        match game.engine().training() {
            Status::Failed(error) => assert!(is_error && error.to_string() == "it broke"),
            status => assert!(!is_error && matches!(status, Status::Finished)),
        }
    }
}

#[test]
fn faulty_rows_are_left_out_and_faulty_answers_do_not_land() {
    let mut game = Game::new(workers(0), echoing(), 2);
    let spy = Spy::training(&mut game);
    let blind = game.entity(1);
    game.world().entity_mut(blind).remove::<Tag>();
    spy.notes().answer = f32::NAN;
    assert!(game.tick().is_empty());
    assert_eq!((spy.rows_of(0).len(), spy.rows_of(1).len()), (1, 0));
    let kinds = Vec::from_iter(game.log().faults.iter().map(Fault::kind));
    assert_eq!(kinds, [FaultKind::Unwritten, FaultKind::NonFiniteAction]);
}

#[test]
fn training_refuses_what_depends_on_the_clock() {
    let budget = Duration::from_millis(1);
    for (settings, behavior, cause) in [
        (workers(0), echoing().latency(Latency::WhenReady), "fixed latency"),
        (workers(0), echoing().time_budget(budget), "time budget"),
        (workers(0).time_budget(budget), echoing(), "time budget"),
    ] {
        let mut game = Game::new(settings, behavior, 1);
        let refusal = game.world().resource_mut::<Engine>().attach_trainer(Spy::default());
        assert!(refusal.unwrap_err().to_string().contains(cause));
    }
    let mut game = Game::new(workers(0), echoing(), 1);
    Spy::training(&mut game);
    assert!(game.retime(|timing| timing.latency = Latency::WhenReady).is_err());
    game.world().resource_mut::<Engine>().detach().unwrap();
    game.retime(|timing| timing.latency = Latency::WhenReady).unwrap();
}

#[test]
fn a_recorder_sees_each_action_beside_its_row_and_changes_nothing() {
    for (threads, latency) in MODES {
        let start =
            || Game::new(workers(threads), echoing().every(2).latency(latency).episode_limit(5), 3);
        let (mut plain, mut recorded, spy) = (start(), start(), Spy::default());
        recorded.world().resource_mut::<Engine>().attach_recorder(spy.clone()).unwrap();
        assert_eq!(plain.ticks(20), recorded.ticks(20));
        drop(recorded);
        assert!(spy.notes().is_finished);
        let decided =
            Vec::from_iter(spy.rows_of(2).into_iter().filter(|row| row.outcome.is_none()));
        assert_eq!(decided.len(), 10);
        assert!(decided.iter().all(|row| row.action[..2] == row.observation));
    }
}

#[test]
fn a_recorder_sees_what_a_player_does() {
    let mut game = Game::new(workers(0), echoing().every(2), 1);
    let spy = Spy::default();
    game.world().resource_mut::<Engine>().attach_recorder(spy.clone()).unwrap();
    game.once(|mut overrides: Overrides, agent: Single<&Agent>| {
        overrides.set(*agent, &[9.0; 4], &[]).unwrap();
    });
    game.ticks(4);
    let told = spy.rows_of(0).into_iter().map(|row| (row.observation, row.action));
    assert_eq!(Vec::from_iter(told), [2.0, 4.0].map(|tick| (vec![0.0, tick], vec![9.0; 4])));
}

#[test]
fn a_turn_based_player_is_recorded_once_a_move_and_to_the_very_end() {
    let mut game = Game::new(workers(0), echoing().on_request(), 1);
    let spy = Spy::default();
    game.world().resource_mut::<Engine>().attach_recorder(spy.clone()).unwrap();
    game.once(|mut overrides: Overrides, agent: Single<&Agent>| {
        overrides.set(*agent, &[9.0; 4], &[]).unwrap();
    });
    game.ticks(5);
    game.with(0, |agents, agent| agents.end_episode(agent));
    game.tick();
    drop(game);
    let outcomes = Vec::from_iter(spy.rows_of(0).into_iter().map(|row| row.outcome));
    assert_eq!(outcomes, [None, Some(Outcome::Ended)]);
}

#[test]
fn swapping_the_policy_inside_a_tick_hides_no_rows() {
    let mut game = Game::new(workers(0), echoing(), 3);
    let (spy, behavior) = (Spy::training(&mut game), game.behavior);
    let swap =
        move |mut engine: ResMut<Engine>| engine.set_policy(behavior, "default", echo()).unwrap();
    game.app
        .add_systems(FixedUpdate, swap.after(ThrongSystems::Select).before(ThrongSystems::Observe));
    assert_eq!(game.tick()[&2].continuous[..2], [2.0, 2.0]);
    assert_eq!(spy.notes().exchanges.concat().len(), 3);
    assert!(game.world().remove_behavior(behavior).is_err());
}

#[test]
fn parameters_are_drawn_as_they_were_described() {
    let draws = |parameter| {
        let mut parameters = Parameters::default();
        parameters
            .set("x", parameter, 7)
            .map(|()| Vec::from_iter((0..20_000).map(|_| parameters.get("x").unwrap())))
    };
    let mean =
        |values: &[f32], of: fn(f32) -> f32| values.iter().map(|&x| of(x)).sum::<f32>() / 2e4;
    let split = draws(Parameter::Uniform(vec![0.0..1.0, 5.0..8.0])).unwrap();
    assert!(split.iter().all(|x| (0.0..=1.0).contains(x) || (5.0..=8.0).contains(x)));
    assert!((mean(&split, |x| f32::from(x > 2.0)) - 0.75).abs() < 0.02);
    let normal = draws(Parameter::Gaussian { mean: 3.0, deviation: 2.0 }).unwrap();
    assert!((mean(&normal, |x| x) - 3.0).abs() < 0.05);
    assert!((mean(&normal, |x| (x - 3.0).powi(2)) - 4.0).abs() < 0.15);
    assert_eq!(draws(Parameter::Uniform(vec![2.0..2.0])).unwrap()[0], 2.0);
    for bad in [
        Parameter::Constant(f32::NAN),
        Parameter::Uniform(vec![]),
        Parameter::Uniform(vec![2.0..1.0]),
        Parameter::Gaussian { mean: 0.0, deviation: -1.0 },
    ] {
        assert!(draws(bad).is_err());
    }
}

#[test]
fn a_marked_agent_credits_the_trainer() {
    let mut game = Game::new(workers(0), echoing(), 1);
    let entity = game.entity(0);
    game.world().entity_mut(entity).insert(LastDecision::default());
    Spy::training(&mut game);
    let action = game.ticks(2).remove(1).remove(&0).unwrap();
    let record = game.world().get::<LastDecision>(entity).unwrap().get().unwrap();
    assert_eq!((record.policy(), record.policy_version()), ("trainer", 0));
    assert_eq!(record.continuous(), action.continuous);
}

fn record(game: &mut Game) -> Spy {
    let spy = Spy::default();
    game.world().resource_mut::<Engine>().attach_recorder(spy.clone()).unwrap();
    spy
}

#[test]
fn recording_a_player_leaves_the_agents_own_frames_alone() {
    let play = |is_recorded: bool| {
        let oldest_frame = Scripted::new("rear view", |decision| {
            decision.continuous.copy_from_slice(&decision.observation[..4]);
        });
        let behavior = echoing().stack("who", 3).policy(oldest_frame).episode_limit(17);
        let mut game = Game::new(workers(0), behavior, 1);
        let spy = is_recorded.then(|| record(&mut game));
        let mut seen = Vec::new();
        for _ in 0..5 {
            seen.extend(game.ticks(4));
            game.once(|mut overrides: Overrides, agent: Single<&Agent>| {
                overrides.set(*agent, &[9.0; 4], &[]).unwrap();
            });
            seen.extend(game.ticks(3));
            game.once(|mut overrides: Overrides, agent: Single<&Agent>| overrides.release(*agent));
        }
        ((seen, game.world().decision_hash().unwrap()), spy)
    };
    let ((unwatched, _), (watched, spy)) = (play(false), play(true));
    assert_eq!(watched, unwatched);
    // The player's rows follow on from each other, and the agent's from its own.
    let ticks =
        spy.unwrap().rows_of(0).into_iter().map(|row| [1, 3, 5].map(|at| row.observation[at]));
    let expected =
        [[3.0, 4.0, 5.0], [4.0, 5.0, 6.0], [5.0, 6.0, 7.0], [6.0, 7.0, 8.0], [4.0, 5.0, 9.0]];
    assert_eq!(Vec::from_iter(ticks.skip(3).take(5)), expected);
}

#[test]
fn a_terminal_observation_reads_the_episodes_length() {
    #[derive(Resource, Default)]
    struct Lengths(Vec<u64>);
    let mut game = Game::new(workers(0), echoing().on_request().episode_limit(100), 1);
    Spy::training(&mut game);
    let note = |agents: Agents, agent: Single<&Agent>, mut lengths: ResMut<Lengths>| {
        lengths.0.extend(agents.episode_ticks(*agent));
    };
    game.app.init_resource::<Lengths>().add_systems(Observe, note);
    game.ticks(300);
    assert_eq!(game.world().resource::<Lengths>().0, [100; 3]);
}

/// A game of 100 agents with wide rows, and this many bytes to spare under its memory limit.
fn wide_game(spare_bytes: usize) -> Game {
    let start = |settings| Game::new(settings, echoing().stack("who", 500).episode_limit(3), 100);
    let needed = start(workers(0)).engine().memory().total();
    start(workers(0).memory_limit(needed + spare_bytes))
}

/// About what one table of that game's rows takes.
const WIDE_ROWS_BYTES: usize = 100 * 4000;

#[test]
fn training_records_are_counted_and_given_back() {
    let mut game = wide_game(10 * WIDE_ROWS_BYTES);
    let before = game.engine().memory();
    Spy::training(&mut game);
    game.ticks(8);
    // Each agent's last row, the deciding rows, the terminal rows, and the buffer that those are written in.
    assert_eq!(game.engine().memory().records / WIDE_ROWS_BYTES, 4);
    game.world().resource_mut::<Engine>().detach().unwrap();
    assert_eq!(game.engine().memory(), before);
}

#[test]
fn a_trainer_whose_records_do_not_fit_is_refused_or_stopped() {
    let mut game = wide_game(WIDE_ROWS_BYTES / 2);
    let refusal = game.world().resource_mut::<Engine>().attach_trainer(Spy::default());
    assert!(matches!(refusal, Err(Error::MemoryLimit { purpose: "records", .. })));

    for tables in 1..4 {
        let spare_bytes = tables * WIDE_ROWS_BYTES + WIDE_ROWS_BYTES / 2;
        let mut game = wide_game(spare_bytes);
        Spy::training(&mut game).notes().answer = -1.0;
        for _ in 0..7 {
            let actions = game.tick();
            assert!(actions.iter().all(|(&id, seen)| seen.continuous[0] == id as f32));
            assert!(game.engine().memory().records <= spare_bytes);
        }
        let status = game.engine().training();
        assert!(matches!(status, Status::Failed(Error::MemoryLimit { purpose: "records", .. })));
        assert_eq!((game.engine().memory().records, game.tick()[&7].continuous[2]), (0, 2.0));
    }
}

#[test]
fn a_recorder_that_says_what_it_holds_is_held_to_the_limit() {
    struct Hoarder(Vec<Vec<f32>>);
    impl Recorder for Hoarder {
        fn record(&mut self, rows: &Rows) -> Result<(), Error> {
            self.0.extend(rows.deciding().map(|row| row.observation.to_vec()));
            Ok(())
        }
        fn finish(&mut self) -> Result<(), Error> {
            Ok(())
        }
        fn held_bytes(&self) -> usize {
            self.0.iter().map(|row| size_of_val(&row[..])).sum()
        }
    }
    let mut game = wide_game(10 * WIDE_ROWS_BYTES);
    game.world().resource_mut::<Engine>().attach_recorder(Hoarder(Vec::new())).unwrap();
    game.ticks(5);
    assert_eq!(game.engine().memory().records / WIDE_ROWS_BYTES, 4 + 5);
    game.tick();
    assert!(matches!(game.engine().training(), Status::Failed(Error::MemoryLimit { .. })));
    assert_eq!(game.engine().memory().records, 0);
}

#[test]
fn decision_records_past_the_limit_are_refused_with_a_fault() {
    let mut game = wide_game(WIDE_ROWS_BYTES);
    let entities = Vec::from_iter((0..100).map(|id| game.entity(id)));
    game.world().insert_batch(entities.iter().map(|&entity| (entity, LastDecision::default())));
    game.tick();
    let has_record =
        |&&entity: &&Entity| game.app.world().get::<LastDecision>(entity).unwrap().get().is_some();
    let kept = entities.iter().filter(has_record).count() as u64;
    // Each agent has two records.
    assert!((40..50).contains(&kept), "{kept}");
    assert_eq!(game.stats().faults, 100 - kept);
    assert!(game.log().faults[0].to_string().contains("`LastDecision` stays empty"));
    game.despawn(0..100);
    assert_eq!(game.engine().memory().records, 0);
}
