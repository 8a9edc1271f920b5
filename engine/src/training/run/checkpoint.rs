//! The file from which a run goes on.
//!
//! Within its [envelope](crate::learning::envelope) is a [`Checkpoint`]. From version 2 on, a list
//! with each behaviour's layout follows it, and from version 3 on, the [`Additions`].

use super::curve::Curve;
use super::files::{PREVIOUS, write_atomically};
use super::logs::SavedLogs;
use crate::error::{Error, Result};
use crate::learning::envelope::{self, DAMAGED, Format};
use crate::learning::{Config, ExtraLayers};
use crate::training::learner::{History, League, SavedBehavior};
use serde::{Deserialize, Serialize};
use std::io::ErrorKind;
use std::path::Path;
use throng_policies::text;

const FORMAT: Format =
    Format { magic: b"throng training\0", version: 3, name: "a checkpoint of Throng's trainer" };
const MAX_BYTES: u64 = 16 << 30;

#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub(super) config: Config,
    pub(super) steps: u64,
    pub(super) behaviors: Vec<SavedBehavior>,
    pub(super) logs: SavedLogs,
    #[serde(skip)]
    pub(super) league: Option<League>,
}

/// The parts of a [`Checkpoint`] that its own encoding skips.
#[derive(Serialize, Deserialize)]
struct Additions {
    extra_layers: ExtraLayers,
    histories: Vec<History>,
    league: Option<League>,
    ratings: Curve,
}

impl Checkpoint {
    pub(super) fn write(&self, path: &Path) -> Result {
        let layouts = Vec::from_iter(self.behaviors.iter().map(|behavior| &behavior.layout));
        let additions = Additions {
            extra_layers: self.config.extra_layers.clone(),
            histories: self.behaviors.iter().map(|behavior| behavior.history.clone()).collect(),
            league: self.league.clone(),
            ratings: self.logs.ratings.clone(),
        };
        write_atomically(path, &FORMAT.write(&(self, layouts, additions)))
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let bytes = text::read_limited(path, MAX_BYTES).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => explain_missing(path),
            _ => cause.to_string(),
        });
        bytes.and_then(|bytes| Self::decode(&bytes)).map_err(|cause| {
            Error::training(format!("cannot resume from {}: {cause}", path.display()))
        })
    }

    fn decode(bytes: &[u8]) -> Result<Self, String> {
        let (version, mut contents) = FORMAT.open(bytes)?;
        let mut checkpoint: Self = envelope::take(&mut contents)?;
        if version >= 2 {
            let layouts: Vec<Option<String>> = envelope::take(&mut contents)?;
            for (behavior, layout) in checkpoint.behaviors.iter_mut().zip(layouts) {
                behavior.layout = layout;
            }
        }
        if version >= 3 {
            checkpoint.add(envelope::take(&mut contents)?);
        } else {
            // Its networks read every field as a flat row.
            checkpoint.config.extra_layers.entity_lists = Some(Vec::new());
        }
        if checkpoint.config.has_valid_sizes() { Ok(checkpoint) } else { Err(DAMAGED.into()) }
    }

    fn add(&mut self, Additions { extra_layers, histories, league, ratings }: Additions) {
        self.config.extra_layers = extra_layers;
        for (behavior, history) in self.behaviors.iter_mut().zip(histories) {
            behavior.history = history;
        }
        self.league = league;
        self.logs.ratings = ratings;
    }
}

fn explain_missing(path: &Path) -> String {
    let previous = path.with_file_name(PREVIOUS);
    let advice = if previous.join(path.file_name().unwrap_or_default()).exists() {
        format!(
            "to go on from the run before the last, move its files out of {}",
            previous.display()
        )
    } else {
        "give the same `--out` as before, or leave out `--resume`".into()
    };
    format!("there is no such checkpoint; {advice}")
}
