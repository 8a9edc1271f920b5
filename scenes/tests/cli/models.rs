//! `throng infer`, `check`, `inspect` and `profile`.

use crate::support::*;
use serde_json::{Value, json};

/// A length-delimited protobuf field of under 128 bytes.
fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    assert!(body.len() < 128);
    [vec![number << 3 | 2, body.len() as u8], body].concat()
}

/// A folder with `model.onnx`, in which `sum = a + b` and `out = relu(sum)`, all `[1, 2]`.
fn adder() -> Folder {
    let shape = field(2, &[&field(1, &[&[8, 1]]), &field(1, &[&[8, 2]])]);
    let floats = field(2, &[&field(1, &[&[8, 1], &shape])]);
    let tensor = |role, name: &[u8]| field(role, &[&field(1, &[name]), &floats]);
    let node = |inputs: &[&[u8]], output: &[u8], operator: &[u8]| {
        let inputs: Vec<u8> = inputs.iter().flat_map(|input| field(1, &[input])).collect();
        field(1, &[&inputs, &field(2, &[output]), &field(4, &[operator])])
    };
    let nodes = [node(&[b"a", b"b"], b"sum", b"Add"), node(&[b"sum"], b"out", b"Relu")].concat();
    let graph = field(7, &[&nodes, &tensor(11, b"a"), &tensor(11, b"b"), &tensor(12, b"out")]);
    let folder = Folder::new();
    folder.write("model.onnx", [vec![8, 8], graph, field(8, &[&[16, 13]])].concat());
    folder
}

fn cases(outputs: Value) -> String {
    let inputs = json!({"b": [[1, 2], [0.5, true]], "a": [[-3, 1], [[2], [4]]]});
    json!({"inputs": inputs, "outputs": outputs}).to_string()
}

#[test]
fn infer_prints_the_outputs_or_the_tensors_that_the_file_names() {
    let folder = adder();
    let infer =
        |cases: String| folder.write("in.json", cases).json("infer model.onnx --inputs in.json");
    let expected = json!({"outputs": {"out": [[0.0, 3.0], [2.5, 5.0]]}});
    assert_eq!(infer(cases(json!({}))), expected);
    assert_eq!(infer(format!("\u{feff}{}\r\n", cases(json!({})))), expected);
    assert_eq!(
        infer(cases(json!({"sum": []}))),
        json!({"outputs": {"sum": [[-2.0, 3.0], [2.5, 5.0]]}})
    );
}

#[test]
fn infinities_and_nan_are_read_as_python_writes_them() {
    let folder = adder();
    let file = r#"{"note": "a \"NaN\" \\", "inputs": {"a": [[-Infinity, NaN]], "b": [["-inf", 1]]},
                   "outputs": {"sum": [[-Infinity, NaN]]}}"#;
    let printed = folder.write("in.json", file).json("infer model.onnx --inputs in.json");
    assert_eq!(printed, json!({"outputs": {"sum": [["-inf", "NaN"]]}}));
    assert!(folder.stdout("check model.onnx --cases in.json").starts_with("all 2 values match"));
}

#[test]
fn infer_turns_the_noise_off() {
    let folder = Folder::new();
    let row = [0.0, 0.0, 1.0, 3.0, 0.0, 0.0, 0.0, 0.0];
    folder.write("model.onnx", BALANCE_MODEL);
    folder.write("in.json", json!({"inputs": {"obs_0": [row, row]}}).to_string());
    let actions =
        &folder.json("infer model.onnx --inputs in.json")["outputs"]["continuous_actions"];
    assert_eq!(actions[0], actions[1]);
    assert!(number(&actions[0][0]) > 0.05, "a ball to the right is met by a turn about Z");
}

#[test]
fn inputs_that_do_not_fit_are_named() {
    let folder = adder();
    for (file, cause) in [
        (r#"{"inputs": {"a": [[1, 2]]}}"#, "lacks the model's input `b`"),
        (r#"{"inputs": {"a": [[1, 2]], "b": [[1]]}}"#, "row 0 of `b` has 1 values"),
        (r#"{"inputs": {"a": [[1, 2]], "b": []}}"#, "`b` has 0 rows, but `a` has 1"),
        (r#"{"inputs": {"a": [[1, null]], "b": [[1, 2]]}}"#, "row 0 of `a`, null is not a number"),
        (r#"{"inputs": {"c": [[1, 2]]}}"#, "unknown input `c`"),
        (r#"{"outputs": {}}"#, "`inputs`"),
        ("{\n\"inputs\": [1,", "line 2"),
    ] {
        folder
            .write("in.json", file)
            .refuses("infer model.onnx --inputs in.json", &["in.json", cause]);
    }
    folder.write("in.json", cases(json!({"outt": []})));
    folder.refuses("infer model.onnx --inputs in.json", &["`outt`", "did you mean `out`"]);
}

#[test]
fn a_long_file_reads_as_a_short_one_does() {
    const ROWS: usize = 30_000;
    let folder = adder();
    let line = "infer model.onnx --inputs in.json";
    let rows = ["[-Infinity, 1]"; ROWS].join(",\r\n");
    let note = "é, NaN, \\\", ".repeat(ROWS);
    let start =
        format!(r#"{{"note": "{note}", "inputs": {{"a": null, "a": [{rows}], "b": [{rows}"#);
    let whole = format!(r#"{start}]}}, "outputs": {{"sum": []}}}}"#);
    let expected = json!({"outputs": {"sum": vec![json!(["-inf", 2.0]); ROWS]}});
    assert_eq!(folder.write("in.json", &whole).json(line), expected);
    let utf16 =
        Vec::from_iter(format!("\u{feff}{whole}").encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(folder.write("in.json", utf16).json(line), expected);

    for (end, cause) in [
        (&br#", [{"x": [1]}]]}}"#[..], r#"in row 30000 of `b`, {"x":[1]} is not a number"#),
        (b", [null],\n]}}", "not valid JSON: trailing comma at line 60000 column 1"),
        (b", oops,\n\xff", "line 60000 is not valid UTF-8"),
    ] {
        folder.write("in.json", [start.as_bytes(), end].concat()).refuses(line, &[cause]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn infer_and_check_take_a_small_multiple_of_the_tensors_size() {
    // Each of the three tensors is 4 MiB, and the file is 53 MiB.
    const ROWS: usize = 1 << 19;
    let rows = |value: &str| vec![format!("[{value}, {value}]"); ROWS].join(",");
    let half = rows("0.1250000000000");
    let sum = rows("0.2500000000000");
    let folder = adder();
    folder.write(
        "in.json",
        format!(r#"{{"inputs": {{"a": [{half}], "b": [{half}]}}, "outputs": {{"sum": [{sum}]}}}}"#),
    );
    let printed = vec!["[0.25,0.25]"; ROWS].join(",");
    for (line, expected) in [
        ("infer model.onnx --inputs in.json", format!(r#"{{"outputs":{{"sum":[{printed}]}}}}"#)),
        ("check model.onnx --cases in.json", format!("all {} values match", 2 * ROWS)),
    ] {
        let output = folder.output_within(36, line);
        assert_eq!(text(&output.stderr), "", "{line}");
        assert!(text(&output.stdout).starts_with(&expected), "{line}");

        let output = folder.output_within(4, line);
        assert_eq!(output.status.code(), Some(1), "{line}: {output:?}");
        assert!(text(&output.stderr).contains("the system refused the memory for its values"));
    }
}

#[test]
fn check_passes_within_the_tolerance_and_names_the_first_difference() {
    let folder = adder();
    let check = "check model.onnx --cases cases.json";
    let write = |last: Value| {
        let outputs = json!({"sum": [[-2, 3], [2.5, 5]], "out": [[0, 3], [2.5, last]]});
        folder.write("cases.json", cases(outputs))
    };
    for kernel in throng::policies::Kernel::available() {
        let verdict = write(json!(5.0005)).stdout(&format!("{check} --kernel {}", kernel.name()));
        assert!(verdict.starts_with("all 8 values match (2 tensors, 2 rows)"), "{verdict}");
    }
    for wrong in [json!(5.0007), json!("NaN"), json!("inf")] {
        write(wrong).refuses(check, &["`out` differs in row 1 at value 1: the model gives 5,"]);
    }
    write(json!([5, 5])).refuses(check, &["gives 2 values, and the reference has 3"]);
    folder.write("cases.json", cases(json!({"out": [[0, 3]]}))).refuses(check, &["has 1 rows"]);
    folder.write("cases.json", cases(json!({}))).refuses(check, &["no `outputs`"]);
}

#[test]
fn inspect_describes_a_model_and_writes_a_manifest_that_pins_its_fields() {
    let folder = Folder::new();
    let report = folder.write("model.onnx", BALANCE_MODEL).stdout("inspect model.onnx");
    for part in ["ML-Agents", "obs_0", "[8]", "2 continuous", "memory", "parameters", "plan"] {
        assert!(report.to_lowercase().contains(&part.to_lowercase()), "no `{part}` in: {report}");
    }
    let play = || folder.run("balance --policy model.onnx --ticks 20")["action_checksum"].take();
    let manifest = throng::policies::ModelSource::manifest_path(&folder.path("model.onnx"));
    assert!(!manifest.exists());
    let before = play();
    folder.stdout("inspect model.onnx --write-manifest");
    let written = std::fs::read_to_string(&manifest).unwrap();
    assert!(written.contains("version: 1") && written.contains("obs_0"), "{written}");
    folder.refuses("run balance --policy model.onnx", &["manifest", "`state` [8]"]);

    let edited = written.replace(r#"("obs_0", 8)"#, r#"("state", 8)"#);
    std::fs::write(&manifest, &edited).unwrap();
    assert_eq!(play(), before);
    folder.refuses("inspect model.onnx --write-manifest", &["already exists"]);
    assert_eq!(std::fs::read_to_string(&manifest).unwrap(), edited);
}

#[test]
fn a_model_that_needs_a_manifest_gets_its_first_from_inspect() {
    let folder = adder();
    folder.refuses("profile model.onnx --batch 1", &["manifest"]);
    assert!(folder.stdout("inspect model.onnx --write-manifest").contains("needs a manifest"));
    assert_eq!(folder.json("profile model.onnx --batch 1 --json")["batches"][0]["rows"], 1);
}

#[test]
fn inspect_gives_each_tensors_role_as_a_table_and_as_json() {
    let folder = Folder::new();
    folder.write("lstm.onnx", include_bytes!("recurrent.onnx"));
    let report = folder.json("inspect lstm.onnx --json");
    let roles = |side: &str| {
        let tensors = report[side].as_array().unwrap().iter();
        json!(Vec::from_iter(tensors.map(|tensor| [&tensor["name"], &tensor["role"]])))
    };
    assert_eq!(
        roles("inputs"),
        json!([["obs", "observation"], ["h_in", "memory"], ["c_in", "memory"]])
    );
    assert_eq!(roles("outputs")[3], json!(["value", "value"]));
    assert_eq!((&report["needs_manifest"], &report["memory"]), (&json!(true), &json!(32)));
    assert_eq!(report["inputs"][1]["shape"], json!([1, 1, 16]));

    let table = folder.stdout("inspect lstm.onnx --write-manifest");
    assert!(table.contains(report["inputs"][1]["reason"].as_str().unwrap()), "{table}");
    let manifest = folder.read("lstm.manifest.ron").replace("[(\"obs\", 8)]", "[]");
    folder.write("lstm.manifest.ron", manifest);
    let played = folder.run("balance --policy lstm.onnx --agents 4 --ticks 30");
    assert_eq!(played["model_hash"], report["model_hash"]);
    assert_eq!(folder.json("inspect lstm.onnx --json")["needs_manifest"], false);
}

#[test]
fn a_models_warning_is_shown_by_inspect_and_when_it_plays() {
    let folder = Folder::new();
    folder.write("lstm.onnx", include_bytes!("recurrent.onnx"));
    let constants = r#"constants: [(input: "h_in", value: 0), (input: "c_in", value: 0)]"#;
    folder.write("lstm.manifest.ron", format!("(version: 1, {constants})"));
    let report = folder.json("inspect lstm.onnx --json");
    let warning = report["warnings"][0].as_str().unwrap();
    assert!(warning.contains("forgets everything"), "{warning}");
    assert!(folder.stdout("inspect lstm.onnx").contains(warning));
    let played = folder.output("run balance --policy lstm.onnx --agents 4 --ticks 30");
    assert!(played.status.success());
    assert_eq!(text(&played.stderr), format!("warning: `lstm.onnx`: {warning}\n"));
}

#[test]
fn profile_times_each_batch() {
    let folder = Folder::new();
    folder.write("model.onnx", BALANCE_MODEL);
    let profile = folder.json("profile model.onnx --batch 7,300 --kernel portable --json");
    assert_eq!(profile["kernel"], "portable");
    let batches = profile["batches"].as_array().unwrap();
    assert_eq!(Vec::from_iter(batches.iter().map(|batch| number(&batch["rows"]))), [7.0, 300.0]);
    assert!(batches.iter().all(|batch| number(&batch["median_us"]) > 0.0));
    let table = folder.stdout("profile model.onnx --batch 7");
    assert!(table.lines().nth(2).unwrap().trim_start().starts_with("7 "), "{table}");
    folder.refuses("profile model.onnx --batch 0", &["1 to 1000000"]);
    folder.refuses("profile model.onnx --kernel portabel", &["did you mean `portable`"]);
}

#[test]
#[ignore = "needs THRONG_SHARED"]
fn infer_matches_the_reference_cases() {
    let unity =
        ["3DBall", "Walker", "Basic", "Pyramids", "BigWallJump"].map(|it| format!("unity_{it}"));
    for name in unity.iter().map(String::as_str).chain(["random_wide1000"]) {
        let folder = Folder::with_shared_policy(name);
        let found = folder.json("infer model.onnx --inputs cases.json");
        let cases: Value = serde_json::from_str(&folder.read("cases.json")).unwrap();
        for (tensor, expected) in cases["outputs"].as_object().unwrap() {
            let [expected, found] = [expected, &found["outputs"][tensor]].map(|rows| {
                serde_json::from_value::<Vec<Vec<f64>>>(rows.clone()).unwrap().concat()
            });
            assert_eq!(found.len(), expected.len(), "{name}: {tensor}");
            for (expected, found) in expected.into_iter().zip(found) {
                assert!(
                    (found - expected).abs() <= 1e-4 * (1.0 + expected.abs()),
                    "{name}: {tensor}"
                );
            }
        }
        assert!(folder.stdout("check model.onnx --cases cases.json").contains("values match"));
    }
}
