//! Why a model could not be loaded.

use std::fmt;

/// The broad cause of a [`LoadError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoadErrorKind {
    /// A file could not be read.
    Io,
    /// The file is truncated, or is not ONNX.
    Format,
    /// The graph uses an operator, or a form of one, that Throng lacks.
    Unsupported,
    /// The graph contradicts itself.
    Invalid,
    /// The model is past a documented limit.
    TooLarge,
    /// The manifest is wrong, or one is needed.
    Manifest,
}

/// A model could not be loaded. The message names the file and the cause.
#[derive(Clone, Debug, thiserror::Error)]
pub struct LoadError {
    kind: LoadErrorKind,
    file: Option<String>,
    node: Option<String>,
    message: String,
}

pub(crate) type Result<T, E = LoadError> = std::result::Result<T, E>;

impl LoadError {
    pub(crate) fn new(kind: LoadErrorKind, message: String) -> Self {
        Self { kind, file: None, node: None, message }
    }

    /// The broad cause.
    pub fn kind(&self) -> LoadErrorKind {
        self.kind
    }

    pub(crate) fn in_file(mut self, file: &str) -> Self {
        self.file.get_or_insert_with(|| file.to_owned());
        self
    }

    pub(crate) fn with_advice(self, advice: &str) -> Self {
        Self { message: format!("{} ({advice})", self.message), ..self }
    }

    pub(crate) fn at(mut self, node: String) -> Self {
        self.node.get_or_insert(node);
        self
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for context in self.file.iter().chain(&self.node) {
            write!(formatter, "{context}: ")?;
        }
        formatter.write_str(&self.message)
    }
}

/// Makes a [`LoadError`] of a kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::LoadError::new($crate::LoadErrorKind::$kind, format!($($message)+))
    };
}

/// Returns a [`LoadError`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};
