//! The wasm module behind the page in `page/`: a [`Run`] of a built-in scene, and the [`Upload`] of
//! a visitor's model. `docs/web.md` says how to build it.

#[cfg(all(target_family = "wasm", not(target_feature = "simd128")))]
compile_error!("the page needs wasm SIMD; unset RUSTFLAGS, or add `-C target-feature=+simd128`");

mod host;
mod mode;
mod run;
mod upload;

pub use run::Run;
pub use upload::{Upload, UploadedModel};

use throng_scenes::Catalog;
use wasm_bindgen::prelude::*;

/// A scene that the visitor can pick.
#[wasm_bindgen(getter_with_clone)]
pub struct SceneChoice {
    /// Its name on the command line.
    pub name: String,
    /// One line about it.
    pub summary: String,
}

/// The built-in scenes.
#[wasm_bindgen]
pub fn scenes() -> Vec<SceneChoice> {
    let catalog = Catalog::builtin();
    throng_scenes::page::summaries(&catalog)
        .map(|(name, summary)| SceneChoice { name: name.into(), summary: summary.into() })
        .collect()
}
