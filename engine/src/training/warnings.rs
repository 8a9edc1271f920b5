//! Copies warnings to a trainer's log file, since `mlagents-learn` discards all that a game prints.

use crate::warnings::print_if_unlogged;
use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Appends a line to a file, if it can be written.
pub(super) fn append_line(path: &Path, line: impl Display) {
    if let Ok(mut file) = std::fs::File::options().create(true).append(true).open(path) {
        drop(writeln!(file, "{line}"));
    }
}

/// A session's warnings, which also go to the file in which its trainer expects the game's log.
#[derive(Default)]
pub(super) struct Warnings {
    log_file: Option<PathBuf>,
}

impl Warnings {
    #[cfg(all(feature = "app", any(feature = "learning", feature = "mlagents")))]
    pub(super) fn copy_to(&mut self, log_file: &Path) {
        self.log_file = Some(log_file.to_owned());
    }

    pub(super) fn warn(&self, message: impl Display) {
        log::warn!("{message}");
        self.pass_on(message);
    }

    /// For a warning that has been logged already.
    pub(super) fn pass_on(&self, message: impl Display) {
        print_if_unlogged(&message);
        if let Some(path) = &self.log_file {
            append_line(path, format_args!("warning: {message}"));
        }
    }
}
