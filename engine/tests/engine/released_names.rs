//! What release 0.1.0 re-exported from `throng-policies`. `cargo-semver-checks` sees one crate at a
//! time and so misses these. If one goes, this file does not compile.

#![expect(unused_imports, reason = "the imports are the check")]

use throng::prelude::{Model as _, RandomPolicy as _, Scripted as _};
use throng::{Model, Policy, RandomPolicy, Scripted, Shape, Spec, policies};
