//! Derived observations and actions, in a game.

use crate::game::{Game, Tag, workers};
use bevy_ecs::prelude::*;
use bevy_math::{Dir2, Quat, Vec2, Vec3};
use throng::prelude::*;
use throng::{Error, FaultKind, Observation, Overrides, Refusal, TypedAction};

#[derive(Observation, Action, Clone, Copy, Debug, PartialEq)]
enum Weapon {
    Sword,
    Bow,
    Spear,
}

#[derive(Observation, Clone, Copy, Debug, PartialEq)]
struct Enemy {
    #[throng(range = -10.0..=10.0)]
    offset: Vec2,
    is_armed: bool,
}

#[derive(Observation, Component, Clone, Copy, Debug, PartialEq)]
struct State {
    velocity: Vec3,
    #[throng(range = 0..=40)]
    arrows: u8,
    weapon: Weapon,
    enemies: [Option<Enemy>; 2],
    #[throng(range = 0.0..8.0)]
    wind: Option<f32>,
}

const STATE: State = State {
    velocity: Vec3::new(1.0, 2.0, 3.0),
    arrows: 30,
    weapon: Weapon::Bow,
    enemies: [None, Some(Enemy { offset: Vec2::new(5.0, -20.0), is_armed: true })],
    wind: None,
};
const FLOATS: [f32; 17] = [1., 2., 3., 0.5, 0., 1., 0., 0., 0., 0., 0., 1., 0.5, -2., 1., 0., 0.];

#[derive(Action, Clone, Copy, Debug, PartialEq)]
struct Arm {
    reach: f32,
    grip: bool,
}

#[derive(Action, Clone, Copy, Debug, PartialEq)]
struct Fight {
    weapon: Weapon,
    #[throng(range = 0.0..=10.0)]
    throttle: f32,
    arms: [Arm; 2],
    #[throng(range = -2.0..=2.0)]
    aim: Vec2,
}

const FIGHT: Fight = Fight {
    weapon: Weapon::Spear,
    throttle: 7.5,
    arms: [Arm { reach: 3.0, grip: true }, Arm { reach: -3.0, grip: false }],
    aim: Vec2::new(1.0, -2.0),
};

fn fighter() -> Behavior {
    Behavior::new("Fighter").observation::<State>("state").action::<Fight>().policy(RandomPolicy)
}

/// Agent 0 has [`STATE`], and writes it.
fn game(behavior: Behavior) -> Game {
    let mut game = Game::new(workers(0), behavior, 1);
    let (behavior, agent) = (game.behavior, game.entity(0));
    game.world().entity_mut(agent).insert((STATE, LastDecision::default()));
    game.app.add_systems(Observe, move |mut rows: Observations, states: Query<&State>| {
        rows.of(behavior).fill("state", &states, |state| state);
    });
    game
}

fn with_mask(mut game: Game, write: fn(&mut throng::Mask)) -> Game {
    let behavior = game.behavior;
    game.app.add_systems(Observe, move |mut rows: Observations, all: Query<&Tag>| {
        rows.of(behavior).mask(&all, |_, mask| write(mask));
    });
    game
}

fn read<A: TypedAction>(game: &mut Game) -> Option<A> {
    game.once(|actions: Actions, agent: Single<&Agent>| actions.read::<A>(*agent))
}

fn only_fault(game: &Game) -> &Fault {
    assert_eq!(game.log().faults.len(), 1, "{:?}", game.log().faults);
    &game.log().faults[0]
}

#[test]
fn a_struct_is_written_member_by_member_over_whatever_was_there() {
    let mut floats = [f32::NAN; State::WIDTH];
    STATE.write_floats(&mut floats);
    assert_eq!(floats, FLOATS);
    assert_eq!(State::from_floats(&floats), STATE);
    State { wind: Some(2.0), ..STATE }.write_floats(&mut floats);
    assert_eq!(floats[15..], [1.0, -0.5]);

    let mut wide = [f32::NAN; 1 + State::WIDTH];
    None::<State>.write_floats(&mut wide);
    assert_eq!(wide, [0.0; 18]);
    Some(STATE).write_floats(&mut wide);
    assert_eq!((wide[0], &wide[1..]), (1.0, &FLOATS[..]));
}

#[test]
fn every_column_has_a_name() {
    let names =
        Vec::from_iter((0..State::WIDTH).filter_map(|at| State::describe().column_name(at)));
    let expected = "velocity.x velocity.y velocity.z arrows weapon.Sword weapon.Bow weapon.Spear \
        enemies[0].is_some enemies[0].offset.x enemies[0].offset.y enemies[0].is_armed \
        enemies[1].is_some enemies[1].offset.x enemies[1].offset.y enemies[1].is_armed \
        wind.is_some wind";
    assert_eq!(names.join(" "), expected);
}

#[test]
fn generic_types_tuple_structs_and_constant_ranges_derive() {
    const REACH: f32 = 4.0;
    #[derive(Observation, Action, Debug, PartialEq)]
    struct Pair<T, const N: usize>(T, #[throng(range = -REACH..=REACH)] [f32; N]);
    #[derive(Observation)]
    struct Facing {
        r#type: Dir2,
        turn: Quat,
    }

    let mut floats = [0.0; 3];
    Pair(true, [2.0, -4.0]).write_floats(&mut floats);
    assert_eq!(floats, [1.0, 0.5, -1.0]);
    assert_eq!(Pair::<bool, 2>::describe().column_name(2).unwrap(), "1[1]");
    assert_eq!(Pair::from_parts(&[0.25], &[1]), Pair(Weapon::Bow, [1.0]));
    assert_eq!(Facing::describe().column_name(1).unwrap(), "type.y");
    assert_eq!(Facing::WIDTH, 6);
}

#[test]
fn an_action_is_scaled_to_its_ranges_and_kept_within_them() {
    assert_eq!(Fight::from_parts(&[0.5, 3.0, -3.0, 0.5, -9.0], &[2, 1, 0]), FIGHT);
    let (mut continuous, mut discrete) = ([0.0; 5], [0; 3]);
    FIGHT.write_parts(&mut continuous, &mut discrete);
    assert_eq!((continuous, discrete), ([0.5, 3.0, -3.0, 0.5, -1.0], [2, 1, 0]));

    let game = game(fighter());
    let actions = game.engine().spec(game.behavior).unwrap().actions();
    assert_eq!((actions.continuous(), actions.branches()), (5, &[3, 2, 2][..]));
    assert_eq!(actions.continuous_name(2).unwrap(), "arms[1].reach");
    assert_eq!(actions.branch_name(2).unwrap(), "arms[1].grip");
    assert_eq!(actions.choice_name(0, 1).unwrap(), "Bow");
}

#[test]
fn a_typed_script_sees_the_newest_frame_and_its_action_is_read_back() {
    let script = TypedScript::new("mirror", "state", |state: State, _| Fight {
        throttle: state.velocity.x,
        weapon: state.weapon,
        ..FIGHT
    });
    let mut game = game(fighter().stack("state", 3).policy(script));
    game.tick();
    let fight: Fight = read(&mut game).unwrap();
    assert_eq!((fight.weapon, fight.arms, fight.aim), (Weapon::Bow, FIGHT.arms, FIGHT.aim));
    assert!((fight.throttle - 1.0).abs() < 1e-6);
    let in_runs = game.once(|actions: Actions, all: Query<&Agent>| {
        let table = all.contiguous_iter().unwrap().find(|table| !table.is_empty()).unwrap();
        Vec::from_iter(actions.runs(table).flat_map(|run| run.read::<Fight>()))
    });
    assert_eq!(in_runs, [fight]);
}

#[test]
fn a_script_of_other_types_is_refused_at_once() {
    let mut game = game(fighter());
    let errors = [
        game.set_policy("default", TypedScript::new("a", "state", |_: Enemy, _| FIGHT)),
        game.set_policy("default", TypedScript::new("b", "state", |_: State, _| Weapon::Bow)),
        game.set_policy("default", TypedScript::new("c", "stat", |_: State, _| FIGHT)),
    ];
    for (error, cause) in errors.into_iter().zip(["`Enemy`", "`Weapon`", "did you mean `state`"]) {
        let message = error.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_mask_blocks_by_variant_and_by_member() {
    let mut game = with_mask(game(fighter()), |mask| {
        mask.block_choice(Weapon::Sword).block_choice(Weapon::Spear);
        mask.block_choice_of("arms[1].grip", false);
    });
    let ticks = game.ticks(40);
    let chosen = |branch: usize| {
        std::collections::BTreeSet::from_iter(ticks.iter().map(|tick| tick[&0].discrete[branch]))
    };
    assert_eq!(
        [0, 1, 2].map(|branch| Vec::from_iter(chosen(branch))),
        [vec![1], vec![0, 1], vec![1]]
    );
}

#[test]
fn a_choice_that_fits_two_branches_or_none_is_a_fault() {
    let masks: [fn(&mut throng::Mask); 3] = [
        |mask| _ = mask.block_choice(true),
        |mask| _ = mask.block_choice_of("grip", true),
        |mask| _ = mask.block_choice_of("weapon", true),
    ];
    for mask in masks {
        let mut game = with_mask(game(fighter()), mask);
        assert!(game.tick().is_empty());
        assert_eq!(only_fault(&game).kind(), FaultKind::WrongType);
    }
}

#[test]
fn reading_another_type_gives_nothing_and_is_reported_once() {
    let mut game = game(fighter());
    for _ in 0..3 {
        game.tick();
        assert_eq!(read::<Arm>(&mut game), None);
    }
    let message = only_fault(&game).to_string();
    assert!(message.contains("are a `Fight`, and not a `Arm`"), "{message}");
}

#[test]
fn filling_a_field_with_another_type_of_its_width_is_a_fault() {
    let mut game = game(fighter().observation::<Enemy>("enemy"));
    let behavior = game.behavior;
    game.app.add_systems(Observe, move |mut rows: Observations, states: Query<&State>| {
        rows.of(behavior).fill("enemy", &states, |state| state.velocity);
    });
    assert!(game.tick().is_empty());
    let message = game.log().faults[0].to_string();
    assert!(message.contains("`enemy` is a `Enemy`, and was given a `Vec3`"), "{message}");
}

#[test]
fn an_override_takes_the_type() {
    let mut game = game(fighter());
    let (wrong, not_finite) = game.once(|mut overrides: Overrides, agent: Single<&Agent>| {
        overrides.set_action(*agent, &FIGHT).unwrap();
        let not_finite = Fight { throttle: f32::NAN, ..FIGHT };
        (overrides.set_action(*agent, &Weapon::Bow), overrides.set_action(*agent, &not_finite))
    });
    for refused in [wrong, not_finite] {
        assert!(matches!(refused, Err(Error::Invalid { reason: Refusal::DoesNotFit, .. })));
    }
    game.ticks(2);
    assert_eq!(read(&mut game), Some(FIGHT));
}

#[test]
fn faults_name_the_value_or_the_branch() {
    let mut not_finite = game(fighter().stack("state", 2));
    let agent = not_finite.entity(0);
    not_finite.world().get_mut::<State>(agent).unwrap().velocity.y = f32::NAN;
    let no_grip = with_mask(game(fighter()), |mask| {
        mask.block_choice_of("arms[0].grip", true).block_choice_of("arms[0].grip", false);
    });
    let wild = Scripted::new("wild", |decision| decision.continuous[4] = f32::INFINITY);
    let no_sword = with_mask(game(fighter().policy(Scripted::new("first", |_| {}))), |mask| {
        mask.block_choice(Weapon::Sword);
    });
    let cases = [
        (not_finite, "state.velocity.y"),
        (no_grip, "arms[0].grip"),
        (game(fighter().policy(wild)), "aim.y"),
        (no_sword, "weapon"),
    ];
    for (mut game, name) in cases {
        game.tick();
        let fault = only_fault(&game);
        assert_eq!(fault.column().as_deref(), Some(name));
        assert!(fault.to_string().contains(&format!("`{name}`")), "{fault}");
    }
}

#[test]
fn a_last_decision_is_written_with_names() {
    let script = TypedScript::new("fixed", "state", |_: State, _| FIGHT);
    let mut game = with_mask(game(fighter().stack("state", 2).policy(script)), |mask| {
        mask.block_choice(Weapon::Sword);
    });
    game.ticks(3);
    let agent = game.entity(0);
    let text = game.world().get::<LastDecision>(agent).unwrap().get().unwrap().to_string();
    for part in [
        "state.velocity.x (1 back) = 1.000",
        "state.enemies[1].offset.y = -2.000",
        "throttle = 0.500",
        "weapon: chose Spear; blocked Sword",
    ] {
        assert!(text.contains(part), "no {part} in {text}");
    }
}
