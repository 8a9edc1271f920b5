//! `throng distill`.

use crate::support::{Folder, number, text, win_rate};

#[test]
fn the_smallest_student_that_is_good_enough_is_kept() {
    let folder = Folder::new();
    let line = "distill balance --teacher default --agents 64 --set episode_ticks=1000 --steps 60000 --out m.onnx --json";
    let result = folder.json(line);
    let [student, teacher, random] =
        ["student", "teacher", "random"].map(|key| number(&result[key]["score"]));
    assert!((number(&result["needed_score"]) - (teacher - 0.03 * (teacher - random))).abs() < 1e-9);
    let (chosen, smaller) = result["students"].as_array().unwrap().split_last().unwrap();
    assert!(*chosen == result["student"] && student >= number(&result["needed_score"]));
    assert!(smaller.iter().all(|it| number(&it["score"]) < number(&result["needed_score"])));

    let work = |key: &str| number(&result[key]["multiply_adds"]);
    assert!(work("student") < work("teacher"));
    assert!(
        folder
            .stdout("inspect m.onnx")
            .contains(&format!("about {} multiply-adds", work("student")))
    );
    let row =
        folder.json("eval balance m.onnx --agents 100 --set episode_ticks=1000 --seeds 77 --json");
    assert!(
        row["model_hash"] == result["model_hash"] && number(&row["mean_reward"]) > 0.95 * teacher
    );
    assert_eq!(folder.json(&format!("{line} --threads 3")), result);
}

#[test]
fn a_script_with_memory_gets_a_student_with_memory() {
    let folder = Folder::new();
    let printed = folder.stdout(
        "distill recall --teacher scripted --agents 32 --steps 60000 --margin 5% --out m.onnx",
    );
    assert!(
        printed.contains("student of 4 ") && printed.lines().last().unwrap().contains("memory"),
        "{printed}"
    );
    assert!(win_rate(&folder.run("recall --policy m.onnx --seed 77 --ticks 300")) > 0.9);
}

#[test]
fn it_fails_and_keeps_the_old_file_if_no_student_will_do() {
    let folder = Folder::new();
    folder.write("m.onnx", "old");
    let cases = [
        ("pendulum --teacher trained --agents 4 --episodes 20 --steps 100", "no student reached"),
        ("corridor --teacher random --agents 16", "no skill"),
    ];
    for (line, cause) in cases {
        let output = folder.output(&format!("distill {line} --out m.onnx"));
        assert!(
            output.status.code() == Some(1) && text(&output.stderr).contains(cause),
            "{output:?}"
        );
        assert_eq!(folder.read("m.onnx"), "old");
    }
}

#[test]
fn mistakes_are_refused_before_any_file_is_touched() {
    let folder = Folder::new();
    folder.write("ball.onnx", crate::support::BALANCE_MODEL);
    let before = folder.files();
    let cases: [(&str, &[&str]); 6] = [
        ("balance --teacher ball.onnx --out ./ball.onnx", &["is the teacher"]),
        ("corridor --teacher ball.onnx --out m.onnx", &["does not fit", "`Corridor`"]),
        ("balance --teacher scriptd --out m.onnx", &["did you mean `scripted`"]),
        ("balance --teacher default --out m.onnx --margin 100", &["percentage"]),
        ("balance --teacher default --out m.onnx --behavior Ball", &["`Ball`", "`Balance`"]),
        ("skirmish --teacher trained --out m.onnx --opponent self", &["`--opponent`"]),
    ];
    for (line, parts) in cases {
        folder.refuses(&format!("distill {line}"), parts);
        assert!(folder.files() == before, "{line}");
    }
}
