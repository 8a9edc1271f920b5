//! Keeps what was learnt or recorded in one game out of another whose columns mean something else.

use crate::warnings::warn;
use serde::{Deserialize, Serialize};
use throng_policies::{LayoutRecord, Spec};

/// What must be the same for learning to go on. Saved files store this type, so its fields are part
/// of their format.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Contract {
    fields: Vec<(String, Vec<usize>)>,
    continuous: usize,
    branches: Vec<usize>,
}

impl Contract {
    pub(crate) fn of(spec: &Spec) -> Self {
        let fields = spec.observations().fields().iter();
        Self {
            fields: fields.map(|it| (it.name().to_owned(), it.shape().dims().to_vec())).collect(),
            continuous: spec.actions().continuous(),
            branches: spec.actions().branches().to_vec(),
        }
    }

    pub(crate) fn describe(&self) -> String {
        let spec =
            Spec::new().continuous_actions(self.continuous).discrete_actions(&*self.branches);
        let spec =
            self.fields.iter().fold(spec, |spec, (name, dims)| spec.field(name, dims.clone()));
        format!("the fields {} and the actions {}", spec.observations(), spec.actions())
    }
}

/// Returns a change of meaning as an error, and warns of any other. `source` names the record.
pub(crate) fn check_layout(
    record: &LayoutRecord,
    source: &str,
    behavior: &str,
    game: &Spec,
) -> Result<(), String> {
    for change in record.changes(game) {
        let sentence = change.sentence(source, "the game");
        if change.changes_meaning() {
            let name = change.name();
            return Err(format!(
                "in `{behavior}`, {sentence}. To train on anyway, accept the change `{name}`"
            ));
        }
        warn(format_args!("in `{behavior}`, {sentence}"));
    }
    Ok(())
}
