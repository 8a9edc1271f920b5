//! Version 1 of the protocol byte for byte, and replies that break it. `engine/python/tests` play
//! real games over it.

use super::*;
use crate::prelude::*;
use crate::training::Status;
use bevy_ecs::prelude::*;

#[derive(Component, Default)]
#[require(Agent<Ant>)]
struct Ant;

#[derive(Clone, Default)]
struct Written(Arc<Mutex<Vec<u8>>>);

impl Write for Written {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // As a full pipe does, it takes only a part.
        self.0.lock().unwrap().write(&bytes[..bytes.len().min(7)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn message(notes: &str, columns: &[&[u8]]) -> Vec<u8> {
    let padded = |column: &&[u8]| [*column, &[0; 8][..(8 - column.len() % 8) % 8]].concat();
    let columns: Vec<u8> = columns.iter().flat_map(padded).collect();
    let sizes = [notes.len() as u64, columns.len() as u64];
    [bytemuck::bytes_of(&sizes), notes.as_bytes(), &columns].concat()
}

fn command(code: u64) -> [u8; 8] {
    code.to_ne_bytes()
}

fn greeting(notes: &str) -> Vec<u8> {
    [&1_u32.to_le_bytes()[..], &message(notes, &[&command(0)])].concat()
}

fn observe(mut rows: Observations<Ant>, ants: Query<&Ant>) {
    rows.fill("smell", &ants, |_| [1.0, 2.0]);
    rows.mask(&ants, |_, mask| {
        mask.block(0, 1);
    });
}

/// Plays one ant against these bytes from Python, until they run out.
fn play(replies: Vec<u8>) -> Result<(World, Vec<u8>), Error> {
    let (mut world, mut tick, written) = (World::new(), Schedule::default(), Written::default());
    crate::install(&mut world, &mut tick, crate::Settings::default().workers(0));
    let ant = Behavior::new("Ant").field("smell", 2).continuous_actions(1).discrete_actions([3]);
    world.add_behavior::<Ant>(ant.policy(RandomPolicy))?;
    world.resource_mut::<Schedules>().add_systems(Observe, observe);
    tick.add_systems(echo.in_set(ThrongSystems::Act));
    world.spawn(Ant);
    let input = Arc::new(Mutex::new(io::Cursor::new(replies)));
    let trainer = PipeTrainer::new(input, Box::new(written.clone()));
    world.resource_mut::<Engine>().attach_trainer(trainer)?;
    while matches!(world.resource::<Engine>().training(), Status::Training) {
        tick.run(&mut world);
    }
    let written = written.0.lock().unwrap().clone();
    match world.resource::<Engine>().training() {
        Status::Failed(error) => Err(error.clone()),
        _ => Ok((world, written)),
    }
}

/// Pays an ant its action and its choice, and interrupts it.
fn echo(actions: Actions, mut agents: Agents, ant: Single<&Agent<Ant>>) {
    if let Some(action) = actions.get(*ant) {
        agents.reward(*ant, action.continuous()[0] + action.discrete()[0] as f32);
        agents.interrupt_episode(*ant);
    }
}

#[test]
fn version_1_has_these_bytes() {
    let parameters =
        r#"{"parameters": [{"name": "wind", "seed": 0, "value": {"uniform": [4, 4]}}]}"#;
    let step = message("", &[&command(0), &0.5_f32.to_ne_bytes(), &2_u32.to_ne_bytes(), &[0]]);
    let stop = message("", &[&command(2)]);
    let (mut world, written) = play([greeting(parameters), step, stop].concat()).unwrap();
    assert_eq!(world.resource_mut::<Engine>().parameters().get("wind"), Some(4.0));

    let specs = r#"{"behaviors":[{"branches":[3],"continuous":1,"fields":[["smell",[2]]],"latency":0,"name":"Ant","period":1}]}"#;
    let counts = |deciding: u64, terminal: u64| [deciding, terminal].map(u64::to_ne_bytes).concat();
    let (zero, smell, reward) =
        (&[0; 8][..], bytemuck::bytes_of(&[1_f32, 2.0]), 2.5_f32.to_ne_bytes());
    let first = [zero, zero, zero, smell, zero, zero, &[1], &[1, 0, 1]];
    let terminal = [zero, zero, zero, smell, &reward, zero, &[0], &[1]];
    let expected = [
        b"\0throng-pipe\0\x01\0\0\0".to_vec(),
        message(specs, &[&counts(0, 0)]),
        message("", &[&[&counts(1, 0)[..]], &first[..]].concat()),
        message("", &[&[&counts(1, 1)[..]], &first[..], &terminal].concat()),
    ];
    assert_eq!(written, expected.concat());
}

#[test]
fn a_bad_reply_is_an_error() {
    let after_greeting = |reply: Vec<u8>| [greeting(""), reply].concat();
    let backwards =
        r#"{"parameters": [{"name": "wind", "seed": 0, "value": {"uniform": [4, 3]}}]}"#;
    for (replies, cause) in [
        (2_u32.to_le_bytes().to_vec(), "speaks version 2, and this game 1"),
        (greeting("{"), "EOF while parsing"),
        (greeting(backwards), "`wind` cannot be"),
        (greeting(""), "Python has gone"),
        (after_greeting(vec![255; 16]), "its notes take"),
        (after_greeting(message("", &[&command(9)])), "unknown command 9"),
        (after_greeting(message("", &[&command(0)])), "8 bytes where 32 were due"),
    ] {
        let error = play(replies).expect_err(cause).to_string();
        assert!(error.contains(cause), "{error}");
    }
}
