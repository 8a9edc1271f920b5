//! Gets a warning to someone who will read it. A headless game often has no logger.

use std::fmt::Display;

/// Logs a warning, or prints it if nothing would show the log.
pub(crate) fn warn(message: impl Display) {
    log::warn!("{message}");
    print_if_unlogged(&message);
}

pub(crate) fn print_if_unlogged(message: &impl Display) {
    if !log::log_enabled!(log::Level::Warn) {
        print(format_args!("warning: {message}"));
    }
}

/// The same as [`warn`], for an error that there is no caller to return to.
pub(crate) fn report_error(message: impl Display) {
    log::error!("{message}");
    if !log::log_enabled!(log::Level::Error) {
        print(format_args!("error: {message}"));
    }
}

/// A browser drops what is written to the standard error, so there it goes to the console.
fn print(line: impl Display) {
    #[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
    web_sys::console::warn_1(&line.to_string().into());
    #[cfg(not(all(target_arch = "wasm32", target_os = "unknown")))]
    eprintln!("{line}");
}
