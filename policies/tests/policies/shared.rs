//! Policies that people trained, in the `policies` folder under `THRONG_SHARED`.

use crate::cases::{Cases, assert_matches_cases, models_in};
use crate::harness::*;
use std::path::PathBuf;
use throng_policies::{LoadErrorKind, Model, ModelSource, Policy};

fn models() -> Vec<PathBuf> {
    let root = std::env::var_os("THRONG_SHARED").expect("THRONG_SHARED is not set");
    models_in(&PathBuf::from(root).join("policies"))
}

/// A file of no known contract, with several inputs, takes them all as observations.
fn load(path: &PathBuf) -> Model {
    let source = ModelSource::open(path).unwrap();
    match source.compile() {
        Err(error) if error.kind() == LoadErrorKind::Manifest => {
            assert_mentions(&error.to_string(), &["it has the inputs"]);
            source.observe_all_inputs().compile().unwrap()
        }
        model => model.unwrap(),
    }
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn every_file_matches_its_cases_in_one_batch_on_each_kernel() {
    models().iter().for_each(|model| assert_matches_cases(model));
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn a_row_has_the_same_bits_alone_and_anywhere_in_a_batch_of_1000() {
    models().iter().for_each(|path| assert_batch_invariant(&load(path), 1000));
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn pausing_between_steps_changes_nothing() {
    models().iter().for_each(|path| assert_pausable(&load(path)));
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn a_starting_manifest_describes_the_same_policy() {
    for path in models() {
        let model = load(&path);
        let source = ModelSource::open(&path).unwrap().manifest(model.starting_manifest()).unwrap();
        let (described, row) = (source.compile().unwrap(), Row::random(&model, 1));
        assert_eq!(Game::new(&described).decide(&row), Game::new(&model).decide(&row), "{model:?}");
        assert_eq!(described.fingerprint(), model.fingerprint(), "{model:?}");
    }
}

/// The probe above bypasses the contract, which this goes through.
#[test]
#[ignore = "needs THRONG_SHARED"]
fn ml_agents_files_give_their_reference_actions_and_memory_in_greedy_mode() {
    let mut compared = 0;
    for path in models() {
        let (model, cases) = (load(&path), Cases::of(&path));
        if cases.outputs.get("version_number").is_none_or(|rows| rows[0] != [3.0]) {
            continue;
        }
        let mut game = Game::new(&model).greedy();
        for index in 0..cases.rows() {
            let input =
                |name| cases.inputs.get(name).map_or(Vec::new(), |rows| rows[index].clone());
            let fields = model.spec().observations().fields().iter().map(|field| field.name());
            let outcome = game.decide(&Row {
                mask: input("action_masks").iter().map(|&allowed| allowed == 1.0).collect(),
                memory: input("recurrent_in"),
                ..Row::of(&cases.row(index, fields))
            });
            for (name, found) in [
                ("continuous_actions", outcome.continuous),
                ("discrete_actions", outcome.discrete.iter().map(|&index| index as f32).collect()),
                ("recurrent_out", outcome.memory),
            ] {
                let expected = cases.outputs.get(name).map_or(&[][..], |rows| &rows[index]);
                assert_eq!(difference(&found, expected, 1e-4), None, "{model:?}: `{name}`");
            }
            compared += 1;
        }
    }
    assert!(compared > 0);
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn every_branch_of_an_ml_agents_file_has_probabilities_that_agree_with_its_choice() {
    let mut explained = 0;
    for model in models().iter().map(load).filter(|model| model.report().contains("ML-Agents")) {
        let row = Row::random(&model, 3);
        let outcome = Game::new(&model).greedy().decide(&row);
        // A Q-network takes the largest of its values, and has no probabilities.
        if model.report().contains("arg-max") {
            assert_eq!(outcome.probabilities, [None], "{model:?}");
            continue;
        }
        for (branch, columns) in model.spec().actions().branch_columns().enumerate() {
            let chances = outcome.probabilities[branch].as_ref();
            let chances = chances.unwrap_or_else(|| panic!("{model:?}, branch {branch}"));
            assert_close(&[chances.iter().sum()], &[1.0]);
            let chosen = chances[outcome.discrete[branch] as usize];
            for (&chance, &allowed) in chances.iter().zip(&row.mask[columns]) {
                assert!(chance <= chosen && (allowed || chance < 1e-5), "{model:?}: {chances:?}");
            }
            explained += 1;
        }
    }
    assert!(explained > 0);
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn ml_agents_models_take_a_temperature_and_keep_to_their_masks() {
    for model in models().iter().map(load).filter(|it| it.report().contains("ML-Agents, API")) {
        let name = model.name();
        let verdict = model.check_temperature(model.spec());
        // This is a Q-network whose graph takes the largest value itself.
        if name.contains("GridWorldColab") {
            assert!(verdict.unwrap_err().to_string().contains("does not draw from probabilities"));
            continue;
        }
        verdict.unwrap_or_else(|cause| panic!("{name}: {cause}"));
        let mut game = Game::new(&model);
        game.temperature = 100.0;
        for row in (0..20).map(|seed| Row::random(&model, seed)) {
            let outcome = game.decide(&row);
            for (columns, &choice) in model.spec().actions().branch_columns().zip(&outcome.discrete)
            {
                assert!(row.mask[columns][choice as usize], "{name}");
            }
        }
    }
}
