//! RON as a tree of keys, each of which remembers where it was written.
//!
//! Trees are laid over one another: the scene's own file, the user's file, then each `--set`.
//! The result is read by printing it as RON again, and an error is traced back to its source.

use crate::Error;
use ron::value::RawValue;
use serde::de::{
    self, Deserialize, DeserializeOwned, Deserializer, IgnoredAny, MapAccess, SeqAccess,
};
use std::fmt;
use std::sync::Arc;
use throng::policies::text::{self, RonError};

/// The most parts in the key of a `--set`.
const DEEPEST_KEY: usize = 8;

struct Source {
    name: String,
    text: String,
    /// Lines and columns mean nothing in a value from the command line.
    is_file: bool,
}

#[derive(Clone)]
struct Place {
    source: Arc<Source>,
    offset: usize,
}

impl Place {
    /// An error that is some lines and characters further on.
    fn error(&self, (down, right): (usize, usize), cause: impl fmt::Display) -> Error {
        let Source { name, text, is_file } = &*self.source;
        if !is_file {
            return Error::Input(format!("{name}: {cause}"));
        }
        let before = &text[..self.offset];
        let indent = before.chars().rev().take_while(|&letter| letter != '\n').count();
        let line = before.split('\n').count() + down;
        let column = 1 + right + if down == 0 { indent } else { 0 };
        Error::Input(format!("{name}:{line}:{column}: {cause}"))
    }
}

#[derive(Clone)]
pub(crate) struct Tree {
    place: Place,
    /// A plain value's text, or the name in front of a struct, which is usually empty.
    text: String,
    /// A struct's keys. Anything else, lists included, is a plain value.
    entries: Option<Vec<Entry>>,
}

#[derive(Clone)]
struct Entry {
    key: String,
    place: Place,
    value: Tree,
}

impl Tree {
    pub(crate) fn of_file(name: String, text: String) -> Result<Self, Error> {
        if text.trim().is_empty() {
            return Err(Error::Input(format!("{name}:1:1: the file is empty")));
        }
        match text::parse_ron::<IgnoredAny>(&text) {
            Ok(_) => Self::whole(Source { name, text, is_file: true }),
            Err(cause) => Err(Error::Input(format!("{name}:{cause}"))),
        }
    }

    /// The tree that gives one value, under a key such as `rays.length`.
    pub(crate) fn of_setting(key: &str, value: &str) -> Result<Self, Error> {
        let name = format!("cannot set `{key}` to `{value}`");
        let is_word = |part: &str| {
            !part.is_empty()
                && part
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
        };
        if !key.split('.').all(is_word) || key.split('.').count() > DEEPEST_KEY {
            let cause = format!("a key is a name, or up to {DEEPEST_KEY} names joined by dots");
            return Err(Error::Input(format!("{name}: {cause}")));
        }
        if let Err(error) = text::parse_ron_with_position::<IgnoredAny>(value) {
            return Err(Error::Input(format!("{name}: {}", error.cause)));
        }
        let value = Self::whole(Source { name, text: value.to_owned(), is_file: false })?;
        Ok(key.rsplit('.').fold(value, |value, key| Self {
            place: value.place.clone(),
            text: String::new(),
            entries: Some(vec![Entry { key: key.to_owned(), place: value.place.clone(), value }]),
        }))
    }

    /// The source must be valid RON, which also bounds its depth.
    fn whole(mut source: Source) -> Result<Self, Error> {
        // A raw value cannot end inside a line comment.
        source.text.push('\n');
        let source = Arc::new(source);
        match ron::from_str::<&RawValue>(&source.text) {
            Ok(value) => Ok(Self::split(&source, value.trim().get_ron())),
            Err(cause) => Err(Error::Input(format!("{}: {cause}", source.name))),
        }
    }

    /// `value` is a slice of the source's text.
    fn split(source: &Arc<Source>, value: &str) -> Self {
        if value.starts_with("Some")
            && let Ok(Some(inner)) = ron::from_str::<Option<&RawValue>>(value)
        {
            return Self::split(source, inner.trim().get_ron());
        }
        let at = |offset| Place { source: source.clone(), offset };
        let offset_of = |part: &str| part.as_ptr().addr() - source.text.as_ptr().addr();
        let place = at(offset_of(value));
        let name = value.split_once('(').filter(|_| value.ends_with(')')).map(|parts| parts.0);
        let Some((name, Ok(Keys(keys)))) = name.map(|name| (name, ron::from_str(value))) else {
            return Self { place, text: value.to_owned(), entries: None };
        };
        let entries = keys.into_iter().map(|(key, value)| {
            let value = value.trim().get_ron();
            let place = at(source.text[..offset_of(value)].rfind(&key).unwrap_or(0));
            Entry { key, place, value: Self::split(source, value) }
        });
        Self { place, text: name.trim().to_owned(), entries: Some(entries.collect()) }
    }

    /// The value of a key, unless it is left out or `None`.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let entry = self.entries.iter().flatten().find(|entry| entry.key == key)?;
        Some(&entry.value).filter(|value| value.text != "None")
    }

    /// A struct with no keys, at this place.
    pub(crate) fn emptied(&self) -> Self {
        Self { place: self.place.clone(), text: String::new(), entries: Some(Vec::new()) }
    }

    pub(crate) fn error(&self, cause: impl fmt::Display) -> Error {
        self.place.error((0, 0), cause)
    }

    /// Structs are merged key by key. Any other value of `upper` replaces ours.
    pub(crate) fn under(self, mut upper: Self) -> Self {
        let is_same_kind = self.text.is_empty() || upper.text.is_empty() || self.text == upper.text;
        let (Some(mut lower), Some(entries), true) =
            (self.entries, &mut upper.entries, is_same_kind)
        else {
            return upper;
        };
        // A key that `upper` gives twice stays twice, and is refused when the tree is read.
        for entry in entries.iter_mut() {
            if let Some(index) = lower.iter().position(|other| other.key == entry.key) {
                entry.value = lower.remove(index).value.under(entry.value.clone());
            }
        }
        entries.append(&mut lower);
        if upper.text.is_empty() {
            upper.text = self.text;
        }
        upper
    }

    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let mut pieces = Vec::new();
        self.print("", &mut pieces);
        let ron: Vec<&str> = pieces.iter().map(|piece| &*piece.text).collect();
        text::parse_ron_with_position(&ron.join("\n")).map_err(|error| {
            let RonError { mut line, column, cause } = error;
            for piece in &pieces {
                let lines = piece.text.split('\n').count();
                if line <= lines {
                    return piece.error(line.saturating_sub(1), column, &cause);
                }
                line -= lines;
            }
            self.error(cause)
        })
    }

    fn print<'a>(&'a self, path: &str, pieces: &mut Vec<Piece<'a>>) {
        let piece = |text: String, place| Piece { text, place, path: path.to_owned() };
        let Some(entries) = &self.entries else {
            return pieces.push(piece(self.text.clone(), &self.place));
        };
        pieces.push(piece(format!("{}(", self.text), &self.place));
        for Entry { key, place, value } in entries {
            pieces.push(piece(format!("r#{key}:"), place));
            let path = format!("{path}.{key}").trim_start_matches('.').to_owned();
            value.print(&path, pieces);
            // A value that is refused once it has been read is reported at this comma.
            pieces.push(Piece { text: ",".to_owned(), place: &value.place, path });
        }
        pieces.push(piece(")".to_owned(), &self.place));
    }
}

/// A part of a printed tree, which starts on a line of its own.
struct Piece<'a> {
    text: String,
    place: &'a Place,
    /// The keys that lead to it.
    path: String,
}

impl Piece<'_> {
    fn error(&self, down: usize, column: usize, cause: &str) -> Error {
        // An error in a single word or number points at its start.
        let is_compound = self.text.starts_with(['[', '{']) || self.text.ends_with(')');
        let right = if is_compound && self.text.len() > 1 { column.saturating_sub(1) } else { 0 };
        match &*self.path {
            path if path.is_empty() || !self.place.source.is_file => {
                self.place.error((down, right), cause)
            }
            path => self.place.error((down, right), format_args!("in `{path}`: {cause}")),
        }
    }
}

/// The keys of a struct, each with the text of its value.
struct Keys<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Keys<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> de::Visitor<'de> for Keys<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a struct")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    /// Parentheses with only blanks or comments between them are given as a tuple.
    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        match items.next_element::<IgnoredAny>()? {
            None => Ok(self),
            Some(_) => Err(de::Error::invalid_type(de::Unexpected::Seq, &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
