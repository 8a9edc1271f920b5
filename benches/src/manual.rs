//! Compiles the Rust snippets of the manual.
//!
//! They are here because this crate depends on all the others and is never published: a package
//! cannot reach `docs/`. A page that needs a crate's optional features is included by that crate,
//! from a copy in its folder. `tests/manual.rs` fails if a page is missing or a copy is stale.

#[doc = include_str!("../../README.md")]
struct Readme;
#[doc = include_str!("../../docs/choosing-a-schedule.md")]
struct ChoosingASchedule;
#[doc = include_str!("../../docs/difficulty.md")]
struct Difficulty;
#[doc = include_str!("../../docs/getting-started.md")]
struct GettingStarted;
#[doc = include_str!("../../docs/learning-in-play.md")]
struct LearningInPlay;
#[doc = include_str!("../../docs/ml-agents.md")]
struct MlAgents;
#[doc = include_str!("../../docs/models.md")]
struct Models;
#[doc = include_str!("../../docs/observations-and-actions.md")]
struct ObservationsAndActions;
#[doc = include_str!("../../docs/replay.md")]
struct Replay;
#[doc = include_str!("../../docs/sensors.md")]
struct Sensors;
#[doc = include_str!("../../docs/training.md")]
struct Training;
#[doc = include_str!("../../docs/training-with-ml-agents.md")]
struct TrainingWithMlAgents;
#[doc = include_str!("../../docs/troubleshooting.md")]
struct Troubleshooting;
#[doc = include_str!("../../docs/web.md")]
struct Web;
