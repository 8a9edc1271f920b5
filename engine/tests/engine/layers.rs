//! The shape of the engine's source: what may import what, and how far a type's methods may spread.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The modules that the core is built on.
const BELOW_CORE: [&str; 16] = [
    "batch",
    "behavior_id",
    "error",
    "fault",
    "held",
    "memory",
    "observe",
    "omissions",
    "pool",
    "schedule",
    "sensing",
    "stats",
    "table",
    "trace",
    "typed",
    "warnings",
];

/// Each file under `src`, by its path from there, without its comments.
fn sources() -> BTreeMap<PathBuf, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut folders = vec![root.clone()];
    let mut sources = BTreeMap::new();
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let text = std::fs::read_to_string(&path).unwrap();
                let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
                let code = Vec::from_iter(code).join("\n");
                sources.insert(path.strip_prefix(&root).unwrap().to_owned(), code);
            }
        }
    }
    sources
}

fn first_word(text: &str) -> &str {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
}

/// Checks that some modules name only each other and `lower` ones. A name from the crate's root
/// is refused too, since it could come from any layer.
fn assert_imports_only(modules: &[&str], lower: &[&str]) {
    let mut imports = 0;
    for (path, code) in sources() {
        if !modules.contains(&first_word(path.to_str().unwrap())) {
            continue;
        }
        for import in code.split("crate::").skip(1).map(first_word) {
            imports += 1;
            let is_allowed = modules.contains(&import) || lower.contains(&import);
            assert!(is_allowed, "{} imports `crate::{import}`", path.display());
        }
        // `super` must not lead out to the crate's root.
        let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
        let before_tests = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        assert!(
            !before_tests.contains(&"super::".repeat(depth)),
            "{} leaves its module",
            path.display()
        );
    }
    assert!(imports > 0);
}

#[test]
fn the_core_imports_nothing_from_above() {
    assert_imports_only(&["core"], &BELOW_CORE);
    assert_imports_only(&BELOW_CORE, &[]);
}

#[test]
fn inspection_snapshots_and_assets_import_only_the_core() {
    let core = [&["core"], &BELOW_CORE[..]].concat();
    for module in ["inspect", "snapshot", "asset"] {
        assert_imports_only(&[module], &core);
    }
}

#[test]
fn only_the_roster_names_an_agents_flags() {
    let sources = sources().into_iter();
    let naming =
        Vec::from_iter(sources.filter(|(_, code)| code.contains("Flags")).map(|(path, _)| path));
    assert_eq!(naming, [Path::new("core/roster.rs")]);
}

#[test]
fn no_type_has_its_methods_in_more_than_three_files() {
    let mut files = BTreeMap::<String, BTreeSet<PathBuf>>::new();
    for (path, code) in sources() {
        for header in code.lines().filter(|line| line.starts_with("impl")) {
            let name = match header.split_once(" for ") {
                Some((_, name)) => name,
                None => header
                    .split(' ')
                    .rfind(|word| word.starts_with(char::is_uppercase))
                    .unwrap_or(header),
            };
            files.entry(first_word(name).to_owned()).or_default().insert(path.clone());
        }
    }
    assert_eq!(files["Engine"].len(), 3);
    // Arrays, tuples and the types in a macro have no name here, and are not one type.
    files.retain(|name, files| !name.is_empty() && files.len() > 3);
    assert!(files.is_empty(), "{files:#?}");
}
