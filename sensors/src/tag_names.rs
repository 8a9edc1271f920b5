//! The names that living sensors list, so that printing a [`Tag`] can show one.
//!
//! A `Tag` is only a hash, and formatting is given no `World`, so this list is the process's. It
//! owns no name, and nothing but `Debug` reads it.

use crate::Tag;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

static LISTS: Mutex<Vec<Weak<[String]>>> = Mutex::new(Vec::new());

/// Makes these names known for as long as the result is kept.
pub(crate) fn announce(names: &[String]) -> Arc<[String]> {
    let names = Arc::from(names);
    let mut lists = LISTS.lock().unwrap_or_else(PoisonError::into_inner);
    lists.retain(|list| list.strong_count() > 0);
    lists.push(Arc::downgrade(&names));
    names
}

fn name_of(tag: Tag) -> Option<String> {
    let lists = LISTS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut lists = lists.iter().filter_map(Weak::upgrade);
    lists.find_map(|names| names.iter().find(|name| Tag::new(name) == tag).cloned())
}

impl fmt::Debug for Tag {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match name_of(*self) {
            Some(name) => write!(formatter, "Tag({name:?})"),
            None if *self == Self::NONE => formatter.write_str("Tag::NONE"),
            None => write!(formatter, "Tag(unlisted, {:#x})", self.hash_bits()),
        }
    }
}
