//! Why a scene could not be opened or started.

/// Why a scene could not be opened or started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, a file or an option is wrong, or asks for more memory than the system gives. The
    /// message says where.
    #[error("{0}")]
    Input(String),
    /// A model could not be loaded.
    #[error(transparent)]
    Model(#[from] throng::policies::LoadError),
    /// A sensor's settings or a shape are past a limit.
    #[error(transparent)]
    Sensor(#[from] throng_sensors::SensorError),
    /// The engine refused the behaviour or its settings.
    #[error(transparent)]
    Engine(#[from] throng::Error),
}
