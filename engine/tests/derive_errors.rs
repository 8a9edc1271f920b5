//! Mistakes under a derive are compile errors that point at the member.
//!
//! Each case is a program. A line that ends in `//~ TEXT` must get an error with that text, and no
//! other line may get one. Only Throng's own words are compared, since those of the compiler change.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

const CASES: &[&str] = &[
    "#[derive(Observation)]
    struct State {
        speed: f32,
        ammo: u32, //~ `u32` cannot be observed
        path: Vec<f32>, //~ cannot be observed
        #[throng(range = 0..=1)]
        is_armed: bool, //~ `bool` cannot have a range
    }",
    "enum Stance { Standing }
    #[derive(Observation)]
    struct State {
        stance: Stance, //~ `Stance` cannot be observed
    }",
    "#[derive(Action)]
    struct Drive {
        throttle: f32,
        gear: u8, //~ `u8` cannot be an action
        target: Option<f32>, //~ cannot be an action
        #[throng(range = 0..=3)]
        lane: u8, //~ an action of type `u8` cannot have a range
    }",
    "#[derive(Observation)]
    struct State {
        #[throng(range = 1.0..=0.0)] //~ go from low to high
        health: f32,
    }",
    "#[derive(Action)]
    struct Drive {
        #[throng(range = 0.0..=f32::INFINITY)] //~ must be finite
        throttle: f32,
    }",
    "#[derive(Observation)]
    struct Open {
        #[throng(range = 0.0..)] //~ needs both ends
        health: f32,
    }
    #[derive(Action)]
    struct Misspelt {
        #[throng(rnage = 0.0..1.0)] //~ the only option is `range`
        throttle: f32,
    }
    #[derive(Action)]
    struct HalfOpen {
        #[throng(range = 0.0..8.0)] //~ write it with `..=`
        lane: f32,
    }
    #[derive(Action)]
    struct Twice {
        #[throng(range = 0.0..1.0)]
        #[throng(range = 0.0..2.0)] //~ already has a range
        throttle: f32,
    }
    #[derive(Observation)]
    #[throng(range = 0.0..1.0)] //~ belongs on a struct's member
    struct Misplaced(f32);",
    "#[derive(Action)]
    enum Order {
        Wait,
        Move(f32), //~ a variant cannot hold data
    }
    #[derive(Observation)]
    struct Nothing; //~ at least one member
    #[derive(Action)]
    enum Never {} //~ at least one member or variant
    #[derive(Observation)]
    union Bits { float: f32 } //~ only for a struct or an enum",
    "fn block(mask: &mut throng::Mask) {
        mask.block_choice(2); //~ is not a choice
    }",
];

/// Checks all cases as the binaries of one project, and returns the errors by case and line.
fn errors() -> BTreeMap<(usize, usize), String> {
    let package = env!("CARGO_MANIFEST_DIR");
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("derive_errors");
    let sources = project.join("src/bin");
    drop(fs::remove_dir_all(&sources));
    fs::create_dir_all(&sources).unwrap();
    let manifest = format!(
        "[workspace]\n[package]\nname = \"mistakes\"\nedition = \"2024\"\n\
         [dependencies]\nthrong = {{ path = {package:?}, default-features = false }}\n"
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    let mut locks = Path::new(package).ancestors().map(|folder| folder.join("Cargo.lock"));
    fs::copy(locks.find(|lock| lock.exists()).unwrap(), project.join("Cargo.lock")).unwrap();
    for (index, case) in CASES.iter().enumerate() {
        let program = format!("{case}\nuse throng::prelude::*;\nfn main() {{}}\n");
        fs::write(sources.join(format!("case_{index}.rs")), program).unwrap();
    }

    let output = Command::new(env!("CARGO"))
        .args([
            "check",
            "--offline",
            "--keep-going",
            "--message-format=json",
            "--target-dir=target",
        ])
        .current_dir(&project)
        .output()
        .unwrap();
    let mut errors = BTreeMap::<_, String>::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let record: serde_json::Value = serde_json::from_str(line).unwrap();
        let message = &record["message"];
        let Some(case) = record["target"]["name"].as_str().and_then(|it| it.strip_prefix("case_"))
        else {
            continue;
        };
        let spans = message["spans"].as_array().into_iter().flatten();
        for span in spans.filter(|span| span["is_primary"] == true && message["level"] == "error") {
            let place = (case.parse().unwrap(), span["line_start"].as_u64().unwrap() as usize);
            *errors.entry(place).or_default() += message["message"].as_str().unwrap();
        }
    }
    assert!(!errors.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    errors
}

#[test]
fn each_mistake_is_an_error_on_its_own_line() {
    let mut errors = errors();
    for (index, case) in CASES.iter().enumerate() {
        for (line, number) in case.lines().zip(1..) {
            if let Some((_, expected)) = line.split_once("//~ ") {
                let found = errors.remove(&(index, number)).unwrap_or_default();
                assert!(found.contains(expected), "{line}\ngave: {found:?}\nothers: {errors:#?}");
            }
        }
    }
    assert!(errors.is_empty(), "errors on other lines: {errors:#?}");
}
