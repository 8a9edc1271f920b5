//! The link to the `throng` Python package: whole batches as raw tensors, on stdin and stdout.
//!
//! `PROTOCOL.md`, beside this file, defines the messages.

mod columns;
mod notes;
mod stdio;
#[cfg(test)]
mod tests;

use super::{Exchange, Reply, Trainer};
use crate::Error;
use columns::Columns;
use notes::Notes;
use std::io::{self, BufRead, ErrorKind, IoSlice, Write};
use std::sync::{Arc, Mutex, PoisonError};

const MARKER: &[u8] = b"\0throng-pipe\0";
const VERSION: u32 = 1;
const MAX_NOTE_BYTES: u64 = 16 << 20;

type Input = Mutex<dyn BufRead + Send>;

/// The [`Trainer`] of a game that the `throng` Python package has started.
///
/// `throng_scenes::cli::main` attaches it by itself. See `docs/python.md`.
pub struct PipeTrainer {
    input: Arc<Input>,
    output: Box<dyn Write + Send + Sync>,
    notes: Notes,
    sent: Columns,
    received: Columns,
}

impl PipeTrainer {
    /// Takes this process's stdin and stdout for the link, for good. What the game prints goes to
    /// stderr from now on.
    ///
    /// If Python dies, the next exchange fails. A game that has not dropped the trainer two seconds
    /// later is taken to be stuck, and its process is ended.
    ///
    /// # Errors
    /// If stdin or stdout is a terminal, or cannot be taken.
    pub fn on_stdio() -> Result<Self, Error> {
        let (input, output) = stdio::take().map_err(failure)?;
        Ok(Self::new(input, Box::new(output)))
    }

    fn new(input: Arc<Input>, output: Box<dyn Write + Send + Sync>) -> Self {
        let (notes, sent, received) = Default::default();
        Self { input, output, notes, sent, received }
    }

    fn shake_hands(&mut self) -> io::Result<()> {
        self.output.write_all(&[MARKER, &VERSION.to_le_bytes()].concat())?;
        let mut version = [0; 4];
        self.input.lock().unwrap_or_else(PoisonError::into_inner).read_exact(&mut version)?;
        match u32::from_le_bytes(version) {
            VERSION => Ok(()),
            other => Err(invalid(format!("it speaks version {other}, and this game {VERSION}"))),
        }
    }

    fn send(&mut self, exchange: &mut Exchange) -> io::Result<()> {
        self.sent.write_rows(exchange);
        let (notes, columns) = (self.notes.write(exchange, &mut self.sent)?, self.sent.bytes());
        let sizes = [notes.len() as u64, columns.len() as u64];
        let mut parts = [bytemuck::bytes_of(&sizes), notes, columns].map(IoSlice::new);
        let mut rest = &mut parts[..];
        while !rest.is_empty() {
            match self.output.write_vectored(rest) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => IoSlice::advance_slices(&mut rest, count),
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }

    fn receive(&mut self, exchange: &mut Exchange) -> io::Result<Reply> {
        let mut input = self.input.lock().unwrap_or_else(PoisonError::into_inner);
        let mut header = [0_u64; 2];
        input.read_exact(bytemuck::bytes_of_mut(&mut header))?;
        let [note_bytes, column_bytes] = header;
        if note_bytes > MAX_NOTE_BYTES {
            return Err(invalid(format!("its notes take {note_bytes} bytes")));
        }
        self.notes.read(&mut *input, note_bytes as usize, exchange)?;
        let mut command = 0_u64;
        input.read_exact(bytemuck::bytes_of_mut(&mut command))?;
        let (reply, action_bytes) = match command {
            0 => (Reply::Step, columns::action_bytes(exchange)),
            1 => (Reply::Reset, 0),
            2 => (Reply::Stop, 0),
            other => return Err(invalid(format!("it sent the unknown command {other}"))),
        };
        let due = (size_of_val(&command) + action_bytes) as u64;
        if column_bytes != due {
            return Err(invalid(format!("it sent {column_bytes} bytes where {due} were due")));
        }
        if reply == Reply::Step {
            input.read_exact(self.received.resize(action_bytes))?;
            self.received.read_actions(exchange).map_err(invalid)?;
        }
        Ok(reply)
    }
}

impl Trainer for PipeTrainer {
    fn attached(&mut self, exchange: &mut Exchange) -> Result<(), Error> {
        self.shake_hands().map_err(failure)?;
        match self.exchange(exchange)? {
            Reply::Stop => Err(Error::training("Python stopped before the first step")),
            _ => Ok(()),
        }
    }

    fn exchange(&mut self, exchange: &mut Exchange) -> Result<Reply, Error> {
        self.send(exchange).and_then(|()| self.receive(exchange)).map_err(failure)
    }
}

fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}

fn failure(cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe => {
            Error::training("Python has gone, without closing the game")
        }
        _ => Error::training(format_args!("the link to Python failed: {cause}")),
    }
}
