//! Scene files: the committed sample, files as people save them, and mistakes in them.

use crate::support::*;
use throng::Latency;
use throng_scenes::{Catalog, PolicyChoice};

#[test]
fn the_version_1_sample_still_means_the_same() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/version_1.ron");
    let mut expected = scene("balance", 24, 10).options;
    (expected.seed, expected.policy, expected.threads) = (7, PolicyChoice::Scripted, Some(1));
    (expected.period, expected.latency) = (Some(4), Latency::Ticks(2));
    (expected.greedy, expected.aligned, expected.lockstep) = (true, true, true);
    expected.max_decisions = Some(16);
    assert_eq!(Catalog::builtin().open(path).unwrap().options, expected);

    let report = Folder::new().write("sample.ron", std::fs::read(path).unwrap()).run("sample.ron");
    let flags = "balance --agents 24 --ticks 10 --seed 7 --policy scripted --period 4 --latency 2 \
                 --aligned --max-decisions 16 --set gravity=4.5 --set episode_ticks=8";
    assert!(report["episodes"] == 24 && report["action_checksum"] == checksum(flags));
}

#[test]
fn a_file_as_people_save_it_reads_as_a_clean_one() {
    let clean = "(\nversion: 1,\nscene: \"balance\",\nagents: 10,\nticks: 30,\nperiod: 3,\n\
                 parameters: (\ngravity: 2.0\n)\n)\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [(&str, Vec<u8>); 12] = [
        ("byte-order mark", format!("\u{feff}{clean}").into()),
        ("UTF-16", utf16),
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("line comments", clean.replace('\n', " // (période: 9,\n").trim_end().into()),
        ("block comments", clean.replace(':', " /* ) */ : /* ( */").into()),
        ("trailing commas", clean.replace("2.0\n)", "2.0,\n),").into()),
        ("a whole number for a float", clean.replace("2.0", "2").into()),
        ("a float for a whole number", clean.replace("10", "10.0").replace("30", "3e1").into()),
        (
            "Some",
            clean
                .replace(": 3,", ": Some(3),")
                .replace(": (", ": Some((")
                .replace("\n)\n)", ")))")
                .into(),
        ),
        ("None", clean.replace("agents", "threads: None, agents").into()),
        ("struct names", format!("Scene{}", clean.replace(": (", ": Balance(")).into()),
        ("an extension", format!("#![enable(implicit_some)]\n{clean}").into()),
    ];
    let expected = checksum("balance --agents 10 --ticks 30 --period 3 --set gravity=2");
    for (what, bytes) in variants {
        let report = Folder::new().write("scene.ron", bytes).run("scene.ron");
        assert_eq!(report["action_checksum"], expected, "{what}");
    }
}

#[test]
fn a_path_is_relative_to_the_file_and_may_have_spaces_and_accents() {
    let folder = Folder::new();
    folder.write("jeu/mes modèles/équilibre 2.onnx", BALANCE_MODEL);
    for path in ["../mes modèles/équilibre 2.onnx", r"..\\mes modèles\\équilibre 2.onnx"] {
        let file = format!(r#"(version: 1, scene: "balance", ticks: 20, policy: "{path}")"#);
        let report = folder.write("jeu/scènes/un.ron", file).run("jeu/scènes/un.ron");
        assert_eq!(report["action_checksum"], checksum("balance --ticks 20"));
    }
}

#[test]
fn a_mistake_has_its_file_line_and_column() {
    let folder = Folder::new();
    for (third_line, place, cause) in [
        ("  agnets: 5,", "3:3:", "unknown key `agnets`; did you mean `agents`?"),
        ("  parameters: (/* é */ gravty: 5),", "3:24:", "did you mean `gravity`?"),
        (r#"  policy: "randon","#, "3:11:", "did you mean `random`?"),
        (r#"  policy: "models\new.onnx","#, "3:11:", "use `/`"),
        (r#"  policy: "models\ball.onnx","#, "3:", "use `/`"),
        ("  period: 0,", "3:11:", "in `period`: 0 is not a whole number from 1 to 3600"),
        ("  agents: 1000000000,", "3:11:", "from 1 to 20000000"),
        ("  parameters: (gravity: -1),", "3:25:", "in `gravity`: `-1` is not a number from 0 to"),
        ("  greedy: 1,", "3:11:", "in `greedy`: Expected boolean"),
        (r#"  opponent: "random","#, "3:13:", "no second team"),
        ("  seed: 1 ticks: 2,", "3:11:", "Expected comma"),
        ("  seed: 1, seed: 2,", "3:12:", "duplicate"),
        ("  parameters: (gravity: 1, gravity: 2),", "3:28:", "duplicate"),
    ] {
        folder
            .write("bad.ron", format!("(version: 1,\r\n scene: \"balance\",\r\n{third_line}\r\n)"));
        folder.refuses("run bad.ron", &[&format!("bad.ron:{place}"), cause]);
    }
}

#[test]
fn a_file_must_name_its_version_and_its_scene() {
    let folder = Folder::new();
    for (file, place, cause) in [
        (r#"(version: 1, scene: "balanse") // "balanse""#, "1:21:", "did you mean `balance`?"),
        (r#"(novelty: 1, version: 2, scene: "balance")"#, "1:23:", "has version 2; this Throng"),
        (r#"(versoin: 1, scene: "balance")"#, "1:2:", "did you mean `version`?"),
        (r#"(scene: "balance")"#, "1:1:", "`version`"),
        ("(version: 1)", "1:1:", "`scene`"),
        ("", "1:1:", "the file is empty"),
    ] {
        folder.write("bad.ron", file).refuses("run bad.ron", &[&format!("bad.ron:{place}"), cause]);
    }
}

#[test]
fn deep_nesting_and_huge_files_are_refused_with_the_limit() {
    let folder = Folder::new();
    for opening in ["(", "[", "(a: ", "Some("] {
        let nested = opening.repeat(100_000);
        folder.write("deep.ron", format!(r#"(version: 1, scene: "balance", parameters: {nested}"#));
        folder.refuses("run deep.ron", &["deep.ron:1:", "limit of 32 levels"]);
    }
    std::fs::File::create(folder.path("huge.ron")).unwrap().set_len(17 << 20).unwrap();
    folder.refuses("run huge.ron", &["huge.ron", "limit of 16 MiB"]);
}
