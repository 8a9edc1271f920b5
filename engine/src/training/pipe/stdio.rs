//! Takes stdin and stdout from the game, and ends a game that outlives Python.

use super::Input;
use filedescriptor::{FileDescriptor, StdioDescriptor};
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, IsTerminal};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{Builder, sleep};
use std::time::Duration;

const BETWEEN_LOOKS: Duration = Duration::from_millis(500);
const GRACE: Duration = Duration::from_secs(2);

/// Afterwards the game's own stdout is its stderr, and its own stdin is empty.
pub(super) fn take() -> io::Result<(Arc<Input>, File)> {
    if io::stdin().is_terminal() || io::stdout().is_terminal() {
        return Err(io::Error::other("only the `throng` Python package can start a game this way"));
    }
    let (nothing, _) = io::pipe()?;
    let taken = |old: filedescriptor::Result<FileDescriptor>| {
        old.and_then(|old| old.as_file()).map_err(io::Error::other)
    };
    let output = taken(FileDescriptor::redirect_stdio(&io::stderr(), StdioDescriptor::Stdout))?;
    let input = taken(FileDescriptor::redirect_stdio(&nothing, StdioDescriptor::Stdin))?;
    let input: Arc<Input> = Arc::new(Mutex::new(BufReader::new(input)));
    let watched = Arc::downgrade(&input);
    Builder::new().name("throng python watch".into()).spawn(move || watch(&watched))?;
    Ok((input, output))
}

/// A look holds the input until Python writes or dies. Python writes only to reply, which is when
/// the trainer needs the input, so neither keeps the other waiting. Reading every reply here
/// would add a change of thread to every step.
fn watch(input: &Weak<Input>) {
    loop {
        sleep(BETWEEN_LOOKS);
        let Some(input) = input.upgrade() else { return };
        let Ok(mut input) = input.lock() else { return };
        match input.fill_buf() {
            Ok([_, ..]) => {}
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Ok([]) | Err(_) => break,
        }
    }
    sleep(GRACE);
    if input.strong_count() > 0 {
        std::process::exit(1);
    }
}
