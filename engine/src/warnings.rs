//! Gets a warning to someone who will read it. A headless game often has no logger.

use std::fmt::Display;

/// Logs a warning, or prints it if nothing would show the log.
pub(crate) fn warn(message: impl Display) {
    log::warn!("{message}");
    print_if_unlogged(&message);
}

pub(crate) fn print_if_unlogged(message: &impl Display) {
    if !log::log_enabled!(log::Level::Warn) {
        eprintln!("warning: {message}");
    }
}

/// The same as [`warn`], for an error that there is no caller to return to.
pub(crate) fn report_error(message: impl Display) {
    log::error!("{message}");
    if !log::log_enabled!(log::Level::Error) {
        eprintln!("error: {message}");
    }
}
