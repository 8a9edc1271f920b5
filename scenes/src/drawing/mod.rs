//! What a scene looks like, as flat shapes that know nothing of a renderer.
#![cfg_attr(not(feature = "view"), allow(dead_code, reason = "only the viewer selects agents"))]

mod canvas;
pub(crate) mod cast;
mod fallback;
pub(crate) mod lens;
pub(crate) mod palette;

pub use canvas::Canvas;
#[cfg(feature = "view")]
pub(crate) use canvas::Marker;
pub(crate) use fallback::draw_any;
