//! `--precision int16`.

use crate::support::{Folder, checksum, reward, run};
use serde_json::json;

/// Unlike that of `balance`, it has layers that are wide enough for int16.
const FORAGE_MODEL: &[u8] = include_bytes!("../../src/forage/forage.onnx");

#[test]
fn int16_changes_the_bits_and_keeps_the_score() {
    let [f32, int16] = ["f32", "int16"].map(|precision| {
        reward(&run(&format!("forage --agents 400 --ticks 1001 --precision {precision}")))
    });
    assert!((int16 / f32 - 1.0).abs() < 0.05, "{int16} against {f32}");
    let short = "forage --agents 100 --ticks 50";
    let int16 = checksum(&format!("{short} --precision int16 --threads 0"));
    assert_eq!(checksum(&format!("{short} --precision int16 --threads 2")), int16);
    assert_ne!(checksum(short), int16);

    let folder = Folder::new();
    folder.write("scene.ron", r#"(version: 1, scene: "forage", precision: "int16")"#);
    assert_eq!(folder.run("scene.ron --agents 100 --ticks 50")["action_checksum"], int16);
    // With no convolution, the two give the same bits.
    folder.write("scene.ron", r#"(version: 1, scene: "forage", precision: "int16-conv")"#);
    assert_eq!(folder.run("scene.ron --agents 100 --ticks 50")["action_checksum"], int16);
    folder.write("scene.ron", r#"(version: 1, scene: "balance", precision: "int61")"#);
    folder.refuses("run scene.ron", &["scene.ron:1:", "`int16`"]);
}

#[test]
fn infer_profile_and_check_take_it() {
    let folder = Folder::new();
    folder.write("model.onnx", FORAGE_MODEL);
    let report = folder.stdout("check model.onnx --precision int16");
    assert!(report.contains("of their span") && !report.contains("at most 0.0e0"), "{report}");
    folder.refuses("check model.onnx", &["--cases"]);
    assert_eq!(
        folder.json("profile model.onnx --precision int16 --batch 7 --json")["batches"][0]["rows"],
        7
    );
    let row = |width| [Vec::from_iter((0..width).map(|index| f64::from(index % 7) / 7.0))];
    let inputs =
        json!({"obs_0": row(45), "obs_1": row(75), "obs_2": row(2), "action_masks": [[1, 1]]});
    folder.write("cases.json", json!({ "inputs": inputs }).to_string());
    let infer =
        |flag| folder.stdout(&format!("infer model.onnx --inputs cases.json --precision {flag}"));
    assert_ne!(infer("int16"), infer("f32"));
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn check_passes_trained_models_and_shows_the_one_that_int16_hurts() {
    for name in ["unity_3DBall", "unity_Walker", "unity_Pyramids", "unity_BigWallJump"] {
        let report = Folder::with_shared_policy(name)
            .stdout("check model.onnx --cases cases.json --precision int16");
        assert!(
            report.contains("values match") && report.contains("int16 against f32"),
            "{report}"
        );
    }
    Folder::with_shared_policy("godot_ScoreTheGoal_sac")
        .refuses("check model.onnx --precision int16", &["of their span"]);
}
