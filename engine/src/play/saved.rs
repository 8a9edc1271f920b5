//! What was learnt in play, as bytes. Within its [envelope](crate::learning::envelope) are an
//! [`Origin`] and a [`SavedPpo`].

use crate::learning::envelope::{self, DAMAGED, Format};
use crate::learning::{Contract, Plan, SavedPpo, check_layout};
use serde::{Deserialize, Serialize};
use throng_policies::learning::Import;
use throng_policies::{LayoutRecord, Spec};

const FORMAT: Format =
    Format { magic: b"throng learning\0", version: 1, name: "a save of learning in play" };

/// What learning began with. Its fields are part of the format.
#[derive(Serialize, Deserialize)]
pub(super) struct Origin {
    /// The CRC-32C of the model's parameters, or `None` for an untrained network.
    model: Option<u32>,
    /// For an untrained network, the settings that shaped it.
    network: String,
    contract: Contract,
    /// As RON.
    layout: String,
}

impl Origin {
    pub(super) fn new(plan: &Plan, model: Option<&Import>) -> Self {
        let spec = plan.spec();
        let checksum = |model: &Import| {
            crc32c::crc32c(&Vec::from_iter(
                model.parameters.iter().flat_map(|value| value.to_le_bytes()),
            ))
        };
        Self {
            model: model.map(checksum),
            network: if model.is_some() { String::new() } else { plan.config().describe_network() },
            contract: Contract::of(spec),
            layout: LayoutRecord::of(spec).to_ron(),
        }
    }

    pub(super) fn write(&self, learnt: &SavedPpo) -> Vec<u8> {
        FORMAT.write(&(self, learnt))
    }

    /// Reads what was learnt from this origin, by networks of the sizes of `like`.
    pub(super) fn read(
        &self,
        bytes: &[u8],
        like: &SavedPpo,
        behavior: &str,
        spec: &Spec,
    ) -> Result<SavedPpo, String> {
        let (_, mut contents) = FORMAT.open(bytes)?;
        let (saved, learnt): (Self, SavedPpo) = envelope::take(&mut contents)?;
        if saved.model != self.model {
            return Err(
                "it was learnt from another model than the one that the game starts with".into()
            );
        }
        if saved.network != self.network {
            return Err(format!(
                "its network has `{}`, but the game's has `{}`",
                saved.network, self.network
            ));
        }
        if saved.contract != self.contract {
            return Err(format!(
                "it has {}, but the game has {}",
                saved.contract.describe(),
                self.contract.describe()
            ));
        }
        check_layout(&LayoutRecord::parse(&saved.layout)?, "the save", behavior, spec)?;
        if learnt.has_sizes_of(like, spec.observations().width()) {
            Ok(learnt)
        } else {
            Err(DAMAGED.into())
        }
    }
}
