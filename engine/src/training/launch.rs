//! The arguments that `mlagents-learn` puts in front of a game's own.

use super::warnings::append_line;
use crate::error::{Error, Result};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// A command line, with what `mlagents-learn --env` adds taken out of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LaunchArguments {
    port: Option<u16>,
    log_file: Option<PathBuf>,
    no_graphics: bool,
    rest: Vec<OsString>,
}

impl LaunchArguments {
    /// Reads `--mlagents-port N`, `-logFile FILE`, `-nographics` and `-batchmode`, wherever they are.
    ///
    /// # Errors
    /// If the port is not one, or a value is missing.
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, Error> {
        let (mut parsed, mut arguments) = (Self::default(), arguments.into_iter());
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy().to_ascii_lowercase();
            let mut value = || {
                arguments.next().ok_or_else(|| {
                    Error::training(format!("`{}` needs a value", argument.display()))
                })
            };
            match (&*text, text.strip_prefix("--mlagents-port=")) {
                (_, Some(number)) => parsed.port = Some(port(number)?),
                ("--mlagents-port", _) => parsed.port = Some(port(&value()?.to_string_lossy())?),
                ("-logfile", _) => parsed.log_file = Some(value()?.into()),
                ("-nographics" | "-batchmode", _) => parsed.no_graphics = true,
                _ => parsed.rest.push(argument),
            }
        }
        Ok(parsed)
    }

    /// The port of the trainer that started this process.
    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// Where the trainer expects the game's log, since it discards what the game prints.
    pub fn log_file(&self) -> Option<&Path> {
        self.log_file.as_deref()
    }

    /// Whether the trainer was given `--no-graphics`.
    pub fn no_graphics(&self) -> bool {
        self.no_graphics
    }

    /// All other arguments, in order.
    pub fn rest(&self) -> &[OsString] {
        &self.rest
    }

    /// Appends a line to the log file, if there is one and it can be written.
    pub fn log(&self, line: impl std::fmt::Display) {
        if let Some(path) = &self.log_file {
            append_line(path, line);
        }
    }

    /// Gives a warning, and copies it to the log file.
    #[cfg(feature = "app")]
    pub(super) fn warn(&self, message: impl std::fmt::Display) {
        self.log(format_args!("warning: {message}"));
        super::warn(message);
    }
}

fn port(text: &str) -> Result<u16> {
    let port = text.trim().parse().ok().filter(|&port| port > 0);
    port.ok_or_else(|| {
        Error::training(format!("`--mlagents-port` is `{text}`; it must be from 1 to 65535"))
    })
}
