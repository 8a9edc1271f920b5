//! A model is held to the typed fields and actions that it was trained with.

use crate::game::{Game, NEGATE, workers};
use throng::policies::{LoadErrorKind, ModelSource};
use throng::prelude::*;
use throng::{Error, Observation, Policy, TypedAction};

#[derive(Observation, Action)]
pub(crate) struct Trained {
    #[throng(range = 0.0..=9.0)]
    near: f32,
    far: f32,
}

#[derive(Observation, Action)]
struct Renamed {
    #[throng(range = 0.0..=9.0)]
    near: f32,
    far: f32,
}

#[derive(Observation, Action)]
pub(crate) struct Swapped {
    far: f32,
    #[throng(range = 0.0..=9.0)]
    near: f32,
}

#[derive(Observation, Action)]
struct Rescaled {
    #[throng(range = 0.0..=5.0)]
    near: f32,
    far: f32,
}

#[derive(Observation, Action)]
enum Side {
    Left,
    Right,
}

#[derive(Observation, Action)]
enum Mirrored {
    Right,
    Left,
}

pub(crate) fn typed<O: Observation, A: TypedAction>() -> Behavior {
    Behavior::new("Typed").observation::<O>("gaps").action::<A>()
}

pub(crate) fn manifest_of(behavior: Behavior) -> String {
    let game = Game::new(workers(0), behavior.policy(RandomPolicy), 0);
    game.engine().manifest(game.behavior).unwrap()
}

fn load(manifest: &str) -> Result<Model, throng::policies::LoadError> {
    ModelSource::from_bytes("homing.onnx", NEGATE)?.manifest(manifest)?.compile()
}

fn trained_in(behavior: Behavior) -> Model {
    load(&manifest_of(behavior)).unwrap()
}

/// The model's warnings in a game, or why it is refused.
fn play(model: &Model, behavior: Behavior) -> Result<Vec<String>, String> {
    let mut game = Game::new(workers(0), behavior.policy(RandomPolicy), 0);
    match game.set_policy("default", model.clone()) {
        Ok(()) => Ok(model.warnings(game.engine().spec(game.behavior).unwrap())),
        Err(error @ Error::Mismatch { .. }) => Err(error.to_string()),
        Err(other) => panic!("{other}"),
    }
}

#[track_caller]
fn assert_mentions(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "no {part} in: {message}");
    }
}

#[test]
fn the_same_game_and_a_renamed_type_are_accepted_in_silence() {
    let model = trained_in(typed::<Trained, Trained>());
    assert_eq!(play(&model, typed::<Trained, Trained>()), Ok(vec![]));
    assert_eq!(play(&model, typed::<Renamed, Renamed>()), Ok(vec![]));
    assert_eq!(play(&model, Behavior::from_spec("Copy", model.spec())), Ok(vec![]));
    let again = load(&model.starting_manifest()).unwrap();
    assert!(play(&again, typed::<Swapped, Trained>()).is_err());
}

#[test]
fn the_spec_of_a_model_with_a_stacked_field_makes_a_behaviour() {
    let stacked = || typed::<f32, Trained>().stack("gaps", 2);
    let model = trained_in(stacked());
    assert_eq!(play(&model, stacked()), Ok(vec![]));
    assert_eq!(play(&model, Behavior::from_spec("Copy", model.spec())), Ok(vec![]));
    assert!(play(&model, typed::<Trained, Trained>()).is_err());
}

#[test]
fn swapping_two_members_of_equal_width_is_an_error() {
    let model = trained_in(typed::<Trained, Trained>());
    let both = ["(near, far) in training", "(far, near) in the game"];
    let error = play(&model, typed::<Swapped, Trained>()).unwrap_err();
    assert_mentions(&error, &[both[0], both[1], "the field `gaps`"]);
    let error = play(&model, typed::<Trained, Swapped>()).unwrap_err();
    assert_mentions(&error, &[both[0], both[1], "the continuous actions"]);
}

#[test]
fn reordering_variants_is_an_error() {
    let model = trained_in(typed::<Side, Side>());
    for game in [typed::<Mirrored, Side>(), typed::<Side, Mirrored>()] {
        assert_mentions(&play(&model, game).unwrap_err(), &["(Left, Right)", "(Right, Left)"]);
    }
}

#[test]
fn another_range_or_a_lost_description_is_a_warning() {
    let model = trained_in(typed::<Trained, Trained>());
    let warnings = play(&model, typed::<Rescaled, Rescaled>()).unwrap();
    assert_eq!(warnings.len(), 2);
    assert_mentions(&warnings[0], &["`gaps.near.range`", "(0.0,9.0)", "(0.0,5.0)"]);
    assert_mentions(&warnings[1], &["`actions.near.range`"]);
    let untyped = Behavior::new("Untyped").field("gaps", 2).continuous_actions(2);
    assert_eq!(play(&model, untyped).unwrap().len(), 2);
}

#[test]
fn a_game_accepts_only_the_changes_that_it_names() {
    let model = trained_in(typed::<Trained, Trained>());
    let changed = || typed::<Swapped, Rescaled>();
    assert!(play(&model, changed().accept_change("actions")).is_err());
    assert!(play(&model, changed().accept_change("gaps.near.range")).is_err());
    assert_eq!(play(&model, changed().accept_change("gaps.columns")).unwrap().len(), 1);
    let both = changed().accept_change("gaps").accept_change("actions.near.range");
    assert_eq!(play(&model, both), Ok(vec![]));
}

#[test]
fn fields_with_no_description_keep_their_names_and_order() {
    let fields = |[first, second]: [&str; 2]| {
        Behavior::new("Plain").field(first, 1).field(second, 1).continuous_actions(2)
    };
    let model = trained_in(fields(["x", "y"]));
    assert_eq!(play(&model, fields(["x", "y"])), Ok(vec![]));
    let error = play(&model, fields(["y", "x"])).unwrap_err();
    assert_mentions(&error, &["`x` [1], `y` [1]", "`y` [1], `x` [1]"]);
}

#[test]
fn a_layout_changes_no_fingerprint_and_a_model_without_one_fits_any_meaning() {
    let bare = Model::from_bytes("homing.onnx", NEGATE).unwrap();
    assert_eq!(trained_in(typed::<Trained, Trained>()).fingerprint(), bare.fingerprint());
    assert_eq!(play(&bare, typed::<Swapped, Swapped>()), Ok(vec![]));
}

#[test]
fn odd_names_stay_text() {
    let name = "a\"#\\\r\n), é";
    let game = || Behavior::new("Odd").observation::<Trained>(name).continuous_actions(2);
    assert_eq!(play(&trained_in(game()), game()), Ok(vec![]));
}

#[test]
fn a_stored_layout_of_version_2_means_the_same() {
    let model = load(include_str!("../samples/layout_version_2.manifest.ron")).unwrap();
    assert_eq!(play(&model, typed::<Trained, Side>()), Ok(vec![]));
    assert!(play(&model, typed::<Trained, Mirrored>()).is_err());
}

#[test]
fn a_damaged_layout_is_refused_as_the_model_loads() {
    let good = manifest_of(typed::<Trained, Trained>());
    let deep = format!("\"{}\"", ["a"; 100].join("."));
    let cases = [
        ("width: 2", "width: 3", "another model"),
        ("width: 2", "width: 18446744073709551615", "another model"),
        ("version: 2", "version: 1", "`version: 2`"),
        ("\"far\"", "\"far[x]\"", "not a path"),
        ("\"far\"", &deep, "64 steps"),
        ("scales", "scale", "did you mean `scales`"),
    ];
    for (part, damage, cause) in cases {
        let error = load(&good.replacen(part, damage, 1)).unwrap_err();
        assert_eq!(error.kind(), LoadErrorKind::Manifest);
        assert_mentions(&error.to_string(), &[cause]);
    }
}
