//! A model that does not fit the game is refused with a message that gives both sides.

use crate::builder::*;
use crate::fixtures::fixture;
use crate::harness::*;
use throng_policies::{Model, Policy, RunnerSetup, Spec};

#[track_caller]
fn assert_mismatch(model: &Model, spec: Spec, parts: &[&str]) {
    let mismatch = model.runner(&RunnerSetup::new(&spec)).err().expect("the spec fits");
    assert_mentions(&mismatch.to_string(), &[&[model.name()], parts].concat());
}

#[test]
fn fields_must_line_up_with_inputs() {
    let model = Model::load(fixture("visual.onnx")).unwrap();
    let game = || Spec::new().discrete_actions([3, 2]);
    let image = || game().field("camera", [3, 12, 12]);
    assert_mismatch(&model, image().field("body", 5), &["`state` [4]", "`body` [5]", "436", "437"]);
    let channels_last = game().field("camera", [12, 12, 3]).field("body", 4);
    assert_mismatch(&model, channels_last, &["`camera` [12, 12, 3]", "`image` [3, 12, 12]"]);
    let reordered = game().field("body", 4).field("camera", [3, 12, 12]);
    assert_mismatch(&model, reordered, &["`camera` [3, 12, 12]", "`image` [3, 12, 12]"]);
    let row = Row::random(&model, 1);
    for fitting in [
        image().field("position", 3).field("speed", 1),
        game().field("flat", 432).field("body", 4),
        game().field("everything", 436),
    ] {
        assert_eq!(Game::with_spec(&model, &fitting).decide(&row), Game::new(&model).decide(&row));
    }
}

#[test]
fn actions_must_agree_in_number_and_size() {
    let model = crate::contracts::hybrid().load().unwrap();
    let ours = || model.spec().clone();
    assert_mismatch(&model, ours().continuous_actions(3), &["2 continuous", "3 continuous"]);
    assert_mismatch(&model, ours().discrete_actions([2, 3]), &["[3, 2]", "[2, 3]"]);
    assert_mismatch(&model, ours().discrete_actions([3]), &["[3, 2]", "[3]"]);
    assert_mismatch(&model, ours().discrete_actions([3, 2, 2]), &["[3, 2]", "[3, 2, 2]"]);

    let plain = Graph::identity(4).load().unwrap();
    let ours = || plain.spec().clone();
    assert_mismatch(&plain, ours().continuous_actions(3), &["4 values", "3 continuous"]);
    assert_mismatch(&plain, ours().continuous_actions(5), &["4 values", "5 continuous"]);
    assert_mismatch(
        &plain,
        ours().continuous_actions(0).discrete_actions([5]),
        &["4 values", "[5]"],
    );
}

#[test]
fn a_mask_must_cover_the_choices() {
    let graph = Graph::identity(4).input("legal", &[1, 3]);
    let model =
        graph.described(r#"mask: "legal", actions: [(output: "y", kind: Logits)]"#).unwrap();
    assert_mismatch(&model, model.spec().clone(), &["mask of 3", "[4]"]);
}

#[test]
fn extras_must_exist_with_the_same_width() {
    let model = Model::load(fixture("recurrent.onnx")).unwrap();
    let game = || Spec::new().field("state", 8).continuous_actions(2);
    assert!(model.runner(&RunnerSetup::new(&game())).is_ok());
    assert_mismatch(&model, game().extra("values", 1), &["`values`", "did you mean `value`"]);
    assert_mismatch(&model, game().extra("value", 2), &["`value`", "[1]", "[2]"]);
}
