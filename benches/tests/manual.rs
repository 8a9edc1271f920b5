//! The manual's Rust snippets are all compiled, and its links all lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// Each page's path from the root, and its text.
fn pages() -> Vec<(String, String)> {
    let docs = fs::read_dir(root().join("docs")).unwrap();
    docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()))
        .filter(|name| name.ends_with(".md"))
        .chain(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(String::from))
        .map(|name| (name.clone(), fs::read_to_string(root().join(name)).unwrap()))
        .collect()
}

/// What follows the opening fence of each code block.
fn block_labels(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.trim().strip_prefix("```")).step_by(2)
}

/// The text of each file that a source file includes as documentation.
fn included_as_docs(source: &str) -> Vec<String> {
    let source = root().join(source);
    let text = fs::read_to_string(&source).unwrap();
    text.lines()
        .filter_map(|line| line.strip_prefix("#[doc = include_str!(\"")?.strip_suffix("\")]"))
        .map(|path| fs::read_to_string(source.with_file_name(path)).unwrap())
        .collect()
}

fn prose(text: &str) -> impl Iterator<Item = &str> {
    text.split("```").step_by(2).flat_map(str::lines)
}

fn anchors(text: &str) -> impl Iterator<Item = String> {
    prose(text).filter(|line| line.starts_with('#')).map(|heading| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    })
}

#[test]
fn every_rust_snippet_is_a_doctest() {
    let doctests: Vec<_> = ["benches/src/manual.rs", "engine/src/lib.rs", "sensors/src/lib.rs"]
        .into_iter()
        .flat_map(included_as_docs)
        .collect();
    for (name, text) in pages() {
        for label in block_labels(&text) {
            assert!(!label.is_empty(), "{name} has a code block with no language");
            if label.starts_with("rust") || label == "rs" {
                assert!(["rust", "rust,no_run"].contains(&label), "{name} has a `{label}` block");
                assert!(
                    doctests.contains(&text),
                    "add {name} to benches/src/manual.rs, or if a crate's folder has a copy of \
                     it, copy it there again"
                );
            }
        }
    }
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for (name, text) in pages() {
        let page = root().join(&name);
        let links = prose(&text).flat_map(|line| line.split("](").skip(1));
        for link in links.filter_map(|rest| Some(rest.split_once(')')?.0)) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path: PathBuf =
                if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || anchors(&fs::read_to_string(&path).unwrap()).any(|a| a == anchor);
            if !(link.contains("://") || path.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{name}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    for (name, _) in pages().iter().filter(|(name, _)| name != "README.md") {
        assert!(readme.contains(&format!("]({name}")), "the README has no link to {name}");
    }
}

#[test]
fn the_readmes_game_is_the_example_and_is_short() {
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    let example = fs::read_to_string(root().join("scenes/examples/chase.rs")).unwrap();
    let (_, code) = example.split_once("\n\n").unwrap();
    assert!(readme.contains(code), "copy scenes/examples/chase.rs into the README again");
    assert!(example.lines().count() < 60);
}

#[test]
fn no_snippet_has_a_line_that_only_rustdoc_hides() {
    for (name, text) in pages() {
        let blocks = text.split("```").skip(1).step_by(2);
        for line in blocks.filter(|block| block.starts_with("rust")).flat_map(str::lines) {
            let line = line.trim();
            assert!(line != "#" && !line.starts_with("# "), "{name} shows `{line}`");
        }
    }
}

#[test]
fn the_plugins_page_lists_every_feature() {
    let page = fs::read_to_string(root().join("docs/plugin.md")).unwrap();
    let first_cells: String = page.lines().filter_map(|line| line.split('|').nth(1)).collect();
    let manifest = fs::read_to_string(root().join("engine/Cargo.toml")).unwrap();
    let section = manifest.split("\n[").find(|section| section.starts_with("features]")).unwrap();
    let features = section.lines().filter_map(|line| Some(line.split_once(" = [")?.0));
    for feature in features.filter(|&feature| feature != "default") {
        assert!(first_cells.contains(&format!("`{feature}`")), "plugin.md lacks `{feature}`");
    }
}

#[test]
fn the_map_of_the_engine_names_types_that_are_in_the_files_beside_them() {
    let map = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let in_backticks = |cell: &str| -> Vec<String> {
        cell.split('`').skip(1).step_by(2).map(String::from).collect()
    };
    let mut checked = 0;
    for line in map.lines() {
        let cells: Vec<_> = line.split('|').map(in_backticks).collect();
        let [_, types, files, _, _] = cells.as_slice() else { continue };
        let paths = files.iter().filter(|file| file.ends_with(".rs")).flat_map(|file| {
            ["engine/src", "sensors/src"].map(|folder| root().join(folder).join(file))
        });
        if paths.clone().next().is_none() {
            continue;
        }
        let source: String = paths.filter_map(|path| fs::read_to_string(path).ok()).collect();
        for name in types {
            let declares = |kind| source.contains(&format!("{kind} {name}"));
            assert!(["struct", "trait", "enum"].into_iter().any(declares), "`{name}` in {files:?}");
            checked += 1;
        }
    }
    assert!(checked > 0, "the map has no table of types and files");
}
