//! A scene under a trainer, as far as that needs no Python. `tests/mlagents` has the real one.

use crate::support::{Folder, scene};
use std::sync::{Arc, Mutex};
use throng::training::{Exchange, Parameter, Reply, Status, Trainer};
use throng_scenes::{PolicyChoice, Simulation};

#[derive(Default)]
struct Lessons {
    next: Option<(&'static str, Parameter)>,
    /// The hot cell in each episode's first row.
    starts: Vec<usize>,
    teams: Vec<u16>,
    wins: Vec<f32>,
    resets: bool,
}

/// Sets parameters when it is told to, and always takes the last choice that is allowed.
#[derive(Clone, Default)]
struct Teacher(Arc<Mutex<Lessons>>);

impl Trainer for Teacher {
    fn exchange(&mut self, exchange: &mut Exchange) -> Result<Reply, throng::Error> {
        let mut lessons = self.0.lock().unwrap();
        if let Some((name, parameter)) = lessons.next.take() {
            exchange.parameters().set(name, parameter, 3)?;
        }
        lessons.wins.extend(exchange.statistics().iter().map(|statistic| statistic.value));
        for mut rows in exchange.behaviors() {
            for row in rows.deciding().filter(|row| row.is_first) {
                lessons.starts.extend(row.observation.iter().position(|&value| value == 1.0));
                lessons.teams.push(row.team);
            }
            let last_allowed =
                rows.deciding().map(|row| row.mask.iter().rposition(|&it| it).unwrap());
            for (index, choice) in Vec::from_iter(last_allowed).into_iter().enumerate() {
                rows.set_action(index, &[], &[choice as u32])?;
            }
        }
        Ok(if std::mem::take(&mut lessons.resets) { Reply::Reset } else { Reply::Step })
    }
}

/// Sets a parameter of a running `corridor`, and returns the cells that episodes then start on.
fn starts_after(name: &'static str, parameter: Parameter) -> Result<Vec<usize>, String> {
    let teacher = Teacher::default();
    let mut simulation =
        Simulation::with_trainer(&scene("corridor", 1, 1), teacher.clone()).unwrap();
    (0..30).for_each(|_| simulation.tick());
    assert!(teacher.0.lock().unwrap().wins.len() >= 2);
    assert!(teacher.0.lock().unwrap().wins.iter().all(|&win| win == 1.0));
    *teacher.0.lock().unwrap() = Lessons { next: Some((name, parameter)), ..Lessons::default() };
    (0..600).for_each(|_| simulation.tick());
    match simulation.training() {
        Status::Failed(error) => Err(error.to_string()),
        _ => Ok(teacher.0.lock().unwrap().starts[1..].to_vec()),
    }
}

#[test]
fn a_lesson_changes_a_running_scene() {
    let starts = starts_after("start", Parameter::Constant(14.0)).unwrap();
    assert!(starts.len() > 50 && starts.iter().all(|&cell| cell == 14), "{starts:?}");
}

#[test]
fn a_reset_begins_with_its_own_lesson_and_is_no_win_or_loss() {
    let lessons = Lessons {
        next: Some(("start", Parameter::Constant(12.0))),
        resets: true,
        ..Lessons::default()
    };
    let (mut corridor, teacher) = (scene("corridor", 1, 5), Teacher(Arc::new(lessons.into())));
    corridor.set("start_delay", "0").unwrap();
    Simulation::with_trainer(&corridor, teacher.clone()).unwrap().run(|_| {});
    let lessons = teacher.0.lock().unwrap();
    assert_eq!((&lessons.starts[..], lessons.wins.len()), (&[10, 12][..], 0));
}

#[test]
fn a_sampler_is_drawn_for_each_episode_and_rounded() {
    let mut starts =
        starts_after("start", Parameter::Uniform(vec![9.0..10.0, 13.0..15.0])).unwrap();
    starts.sort_unstable();
    starts.dedup();
    assert_eq!(starts, [9, 10, 13, 14, 15]);
    // Many of these draws are below zero, which the scene refuses.
    starts_after("start_delay", Parameter::Gaussian { mean: 1.0, deviation: 2.0 }).unwrap();
}

#[test]
fn a_parameter_that_the_scene_cannot_take_stops_the_training() {
    for (name, value, cause) in [
        ("strat", 3.0, "did you mean `start`"),
        ("start", 20.0, "from 0 to 19"),
        ("start", 2.5, "whole number"),
        ("episode_ticks", 50.0, "one number for the whole run"),
    ] {
        let error = starts_after(name, Parameter::Constant(value)).unwrap_err();
        assert!(error.to_lowercase().contains(cause) && error.contains(name), "{error}");
    }
}

#[test]
fn the_second_team_is_trained_only_in_self_play() {
    for (opponent, second_team) in [(PolicyChoice::Scripted, 0), (PolicyChoice::SelfPlay, 3)] {
        let (mut skirmish, teacher) = (scene("skirmish", 7, 10), Teacher::default());
        skirmish.options.opponent = Some(opponent);
        assert_eq!(
            Simulation::with_trainer(&skirmish, teacher.clone()).unwrap().run(|_| {}).faults,
            0
        );
        let teams = &teacher.0.lock().unwrap().teams;
        assert_eq!((teams.len(), teams.iter().sum::<u16>()), (4 + second_team, second_team as u16));
    }
    Folder::new().refuses("run skirmish --policy self", &["only the opponent"]);
}

#[cfg(feature = "mlagents")]
#[test]
fn mistakes_are_explained_and_logged_where_the_trainer_looks() {
    let folder = Folder::new();
    let launched = "-nographics -batchmode --mlagents-port 1 -logFile game.log run balance";
    folder.refuses(&format!("{launched} --latency ready"), &["training needs a fixed latency"]);
    folder.refuses(&format!("{launched} --budget-us 500"), &["cannot use a time budget"]);
    folder.refuses(&format!("{launched} --agnets 5"), &["--agents"]);
    folder.refuses(&format!("{launched} --record a.demo"), &["cannot be used with a trainer"]);
    let log = folder.read("game.log");
    assert!(["fixed latency", "time budget", "--agnets"].iter().all(|part| log.contains(part)));
    folder.refuses("--mlagents-port x run balance", &["--mlagents-port", "from 1 to 65535"]);
    folder.refuses("run balance --mlagents=a/b:5004", &["not a host and a port"]);
}

#[cfg(feature = "mlagents")]
#[test]
fn a_server_that_is_no_trainer_is_a_clear_error() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = std::thread::spawn(move || drop(listener.accept()));
    let line = format!("run balance --agents 4 --mlagents={port}");
    Folder::new().refuses(&line, &[&format!("127.0.0.1:{port}"), "trainer"]);
    server.join().unwrap();
}
