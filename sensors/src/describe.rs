//! What the sensors' descriptions have in common.

use throng::Description;

/// Starts a sensor's description.
pub(crate) fn sensor(kind: &str, columns: Description) -> Description {
    columns.setting("sensor", kind)
}

/// The same for one that looks into a space.
pub(crate) fn spatial_sensor(kind: &str, is_planar: bool, columns: Description) -> Description {
    sensor(kind, columns).setting("dimensions", if is_planar { 2 } else { 3 })
}

/// A column for each name.
pub(crate) fn columns(names: &[impl AsRef<str>]) -> Description {
    names.iter().fold(Description::default(), |all, name| all.column(name.as_ref()))
}

/// The first of `x`, `y`, `z` and `w`.
pub(crate) fn vector(dimensions: usize) -> Description {
    columns(&["x", "y", "z", "w"][..dimensions])
}

/// An array of these dimensions, outermost first.
pub(crate) fn array(dims: &[usize]) -> Description {
    dims.iter().rev().fold(columns(&[""]), |inner, &length| inner.repeated(length))
}

/// A plane of rows and columns under each name.
pub(crate) fn planes(names: &[impl AsRef<str>], size: [usize; 2]) -> Description {
    names.iter().fold(Description::default(), |all, name| all.member(name.as_ref(), array(&size)))
}
