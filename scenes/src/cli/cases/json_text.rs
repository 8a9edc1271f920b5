//! Turns a cases file into strict JSON, a piece at a time, since its text is larger than its tensors.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use throng::policies::text;

const MAX_BYTES: u64 = 1 << 30;
const PIECE_BYTES: u64 = 64 << 10;
/// Python's `json` writes these bare, as it must for masked logits.
const NON_FINITE_WORDS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// Reads as UTF-8 with `\n` line endings, and with quotes around the [`NON_FINITE_WORDS`].
///
/// The message of each error is fit to follow the file's name.
pub(super) struct JsonText {
    file: File,
    bytes_read: u64,
    /// What was read and is not yet converted.
    pending: Vec<u8>,
    converted: Cursor<String>,
    /// The line breaks in what has been converted, or `None` before the first piece.
    line_breaks: Option<usize>,
    is_in_string: bool,
    is_escaped: bool,
}

fn unreadable(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot read it: {cause}"))
}

fn check_size(bytes: u64) -> io::Result<()> {
    if bytes > MAX_BYTES {
        return Err(unreadable(format_args!("it is past the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

fn count_line_breaks(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}

impl JsonText {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path).map_err(unreadable)?;
        check_size(file.metadata().map_err(unreadable)?.len())?;
        Ok(Self {
            file,
            bytes_read: 0,
            pending: Vec::new(),
            converted: Cursor::default(),
            line_breaks: None,
            is_in_string: false,
            is_escaped: false,
        })
    }

    /// The bytes up to a comma, which splits no letter, word or line ending, or else to the end.
    /// UTF-16 comes as one piece.
    fn next_piece(&mut self) -> io::Result<Vec<u8>> {
        loop {
            let start = self.pending.len();
            let read = (&self.file).take(PIECE_BYTES).read_to_end(&mut self.pending);
            let count = read.map_err(unreadable)?;
            if count == 0 {
                return Ok(std::mem::take(&mut self.pending));
            }
            self.bytes_read += count as u64;
            check_size(self.bytes_read)?;
            let is_utf16 = self.line_breaks.is_none()
                && matches!(self.pending[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
            let last_comma = self.pending[start..].iter().rposition(|&byte| byte == b',');
            if !is_utf16 && let Some(comma) = last_comma {
                let rest = self.pending.split_off(start + comma + 1);
                return Ok(std::mem::replace(&mut self.pending, rest));
            }
        }
    }

    fn decode(&mut self, piece: &[u8]) -> io::Result<String> {
        let Some(earlier) = self.line_breaks else {
            self.line_breaks = Some(count_line_breaks(piece));
            // Only the first piece can have a byte-order mark.
            return text::decode(piece).map_err(io::Error::other);
        };
        self.line_breaks = Some(earlier + count_line_breaks(piece));
        let text = str::from_utf8(piece).map_err(|error| {
            let line = 1 + earlier + count_line_breaks(&piece[..error.valid_up_to()]);
            io::Error::other(format!("line {line} is not valid UTF-8; save the file as UTF-8"))
        })?;
        Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    fn quote_non_finite(&mut self, json: &str) -> String {
        let mut quoted = String::with_capacity(json.len());
        let mut rest = json;
        while let Some(letter) = rest.chars().next() {
            if !self.is_in_string
                && let Some(word) = NON_FINITE_WORDS.into_iter().find(|word| rest.starts_with(word))
            {
                quoted.extend(["\"", word, "\""]);
                rest = &rest[word.len()..];
                continue;
            }
            self.is_in_string ^= letter == '"' && !self.is_escaped;
            self.is_escaped = letter == '\\' && !self.is_escaped;
            quoted.push(letter);
            rest = &rest[letter.len_utf8()..];
        }
        quoted
    }
}

impl Read for JsonText {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.converted.position() == self.converted.get_ref().len() as u64 {
            let piece = self.next_piece()?;
            let text = self.decode(&piece)?;
            drop(piece);
            self.converted = Cursor::new(self.quote_non_finite(&text));
        }
        self.converted.read(buffer)
    }
}
