//! A model's files, gathered and parsed, and the options for compiling them.

use super::manifest::{Extra, Manifest, Observation};
use super::{Model, Probe, advice, compile};
use crate::error::{LoadError, Result, ensure, error};
use crate::graph::{Graph, Precision};
use crate::import::Importer;
use crate::onnx::{Document, ExternalFiles, Input, explain_other_format};
use crate::{Kernel, limits, text};
use bytes::Bytes;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3;

/// A parsed ONNX file, with whatever goes with it. Use it when [`Model::load`] is not enough.
///
/// ```no_run
/// # use throng_policies::*;
/// # let (onnx, weights, manifest) = (vec![], vec![], vec![]);
/// let model = ModelSource::from_bytes("walker", onnx)?
///     .external_file("walker.onnx.data", weights)
///     .manifest(&manifest)?
///     .compile()?;
/// # Ok::<(), LoadError>(())
/// ```
#[derive(Clone)]
pub struct ModelSource {
    pub(super) name: String,
    pub(super) document: Arc<Document>,
    pub(super) manifest: Manifest,
    /// Those asked for in code, which come after the manifest's.
    pub(super) extras: Vec<Extra>,
    /// Whether the first output holds the actions, whatever the graph suggests.
    pub(super) trusts_first_output: bool,
    pub(super) kernel: Kernel,
    pub(super) precision: Precision,
    file: Bytes,
    external: ExternalFiles,
    optimize: bool,
}

impl ModelSource {
    /// Reads a model, its external weights, and the manifest at [`Self::manifest_path`] if any.
    ///
    /// # Errors
    /// If a file is unreadable or damaged.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        let (path, name) = (path.as_ref(), path.as_ref().display().to_string());
        let unreadable = |path: &Path, cause: std::io::Error| {
            let error = match cause.kind() {
                ErrorKind::FileTooLarge => error!(TooLarge, "{cause}"),
                _ => error!(Io, "cannot read it: {cause}"),
            };
            error.in_file(&path.display().to_string())
        };
        let bytes = text::read_limited(path, limits::FILE_BYTES)
            .map_err(|cause| unreadable(path, cause))?;
        let mut source = Self::from_bytes(&name, bytes)?;
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        source.external =
            ExternalFiles::read(&source.document, folder).map_err(|error| error.in_file(&name))?;
        let manifest = Self::manifest_path(path);
        match text::read_limited(&manifest, text::MAX_BYTES) {
            Ok(bytes) => {
                source.manifest = Manifest::parse(&manifest.display().to_string(), &bytes)?
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(unreadable(&manifest, cause)),
        }
        Ok(source)
    }

    /// Parses a model. The name is used in messages.
    ///
    /// # Errors
    /// If the bytes are not a whole ONNX file.
    pub fn from_bytes(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Self, LoadError> {
        let file = Bytes::from(bytes.into());
        let limit = limits::FILE_BYTES;
        ensure!(
            file.len() as u64 <= limit,
            TooLarge,
            "{name}: it is past the limit of {} MiB",
            limit >> 20
        );
        let document = Document::parse(&file).map_err(|error| {
            explain_other_format(name, &file)
                .map_or(error, |advice| error!(Format, "{advice}"))
                .in_file(name)
        })?;
        Ok(Self {
            name: name.to_owned(),
            document: Arc::new(document),
            manifest: Manifest::default(),
            extras: Vec::new(),
            trusts_first_output: false,
            kernel: Kernel::best(),
            precision: Precision::F32,
            file,
            external: ExternalFiles::default(),
            optimize: true,
        })
    }

    /// Where a model's manifest is looked for: `ball.manifest.ron` for `ball.onnx`.
    pub fn manifest_path(model: &Path) -> PathBuf {
        model.with_extension("manifest.ron")
    }

    /// Uses this manifest, given as the contents of its file.
    ///
    /// # Errors
    /// If it is not a valid manifest. The message gives the line and column.
    pub fn manifest(mut self, ron: impl AsRef<[u8]>) -> Result<Self, LoadError> {
        self.manifest = Manifest::parse(&format!("the manifest of {}", self.name), ron.as_ref())?;
        Ok(self)
    }

    /// The names of the files that hold this model's external weights.
    pub fn external_file_names(&self) -> Vec<String> {
        self.document.external_files().into_iter().collect()
    }

    /// Supplies one of [`Self::external_file_names`].
    #[must_use]
    pub fn external_file(mut self, name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.external.0.insert(name.into(), bytes.into().into());
        self
    }

    /// Also computes the graph's `tensor`, for a game to read as the extra output `name`.
    #[must_use]
    pub fn extra(mut self, name: impl Into<String>, tensor: impl Into<String>) -> Self {
        self.extras.push(Extra { name: name.into(), output: tensor.into() });
        self
    }

    /// Takes every graph input as an observation, in the order of the file. The graph's structure
    /// is then not used to choose among its outputs.
    #[must_use]
    pub fn observe_all_inputs(mut self) -> Self {
        let observe = |input: &Input| Observation::new(input.name.clone());
        self.manifest.observations = self.document.inputs.iter().map(observe).collect();
        self.trusts_first_output = true;
        self
    }

    /// Runs on this kernel, and not the fastest.
    #[must_use]
    pub fn kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// Sets the arithmetic of the large layers. The default is [`Precision::F32`].
    #[must_use]
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Turns fusion and simplification on or off. Off is only for finding a fault in them.
    #[must_use]
    pub fn optimize(self, optimize: bool) -> Self {
        Self { optimize, ..self }
    }

    /// The names of the graph's outputs.
    pub fn output_names(&self) -> &[String] {
        &self.document.outputs
    }

    /// Compiles the policy.
    ///
    /// # Errors
    /// If the graph is unsupported or invalid, or its inputs and outputs need a manifest.
    pub fn compile(&self) -> Result<Model, LoadError> {
        compile::compile(self)
            .map(|compiled| Model(Arc::new(compiled)))
            .map_err(|error| self.explain(advice::deeper_cause(self, error)))
    }

    /// Compiles the bare graph, to read any of its tensors by name.
    ///
    /// # Errors
    /// If a tensor does not exist, or what it needs is unsupported or invalid.
    pub fn probe(&self, tensors: &[impl AsRef<str>]) -> Result<Probe, LoadError> {
        Probe::new(self, tensors).map_err(|error| self.explain(error))
    }

    /// The ONNX file, unless the manifest changes what it computes.
    #[cfg(feature = "learning")]
    pub(crate) fn unchanged_file(&self) -> Option<&[u8]> {
        (!self.manifest.changes_values()).then_some(&self.file)
    }

    /// Names the file, and the likely cause.
    fn explain(&self, error: LoadError) -> LoadError {
        advice::advise(self, error).in_file(&self.name)
    }

    /// The same files with another manifest.
    pub(super) fn described_by(&self, mut manifest: Manifest) -> Self {
        manifest.version = manifest.needed_version();
        Self { manifest, ..self.clone() }
    }

    /// The shape that the manifest gives an input.
    pub(super) fn given_shape(&self, name: &str) -> Option<Vec<usize>> {
        let Manifest { observations, memory, .. } = &self.manifest;
        let observed = observations.iter().map(|entry| (&entry.input, &entry.shape));
        let remembered = memory.iter().map(|entry| (&entry.input, &entry.shape));
        observed.chain(remembered).find(|(input, _)| *input == name)?.1.clone()
    }

    /// The shape of an input that holds no values, and so needs no role.
    ///
    /// Some converters write an unknown size as 0. That is the reading if the manifest gives the
    /// input a role, or if the model would have no other.
    pub(super) fn empty_shape(&self, input: &Input) -> Option<Vec<usize>> {
        let shape = input.empty_shape.as_ref()?;
        let has_role = self.manifest.inputs().any(|name| *name == input.name);
        let has_others = self.document.inputs.iter().any(|other| other.empty_shape.is_none());
        (has_others && !has_role).then(|| shape.clone())
    }

    pub(super) fn importer(&self) -> Importer<'_> {
        let graph =
            Graph::new(self.file.len() + self.external.bytes(), self.optimize, self.precision);
        Importer::new(&self.document, &self.external, graph)
    }

    /// The shape of an input for one agent, as the manifest or else the file declares it.
    pub(super) fn input_shape(&self, name: &str) -> Result<Vec<usize>> {
        let names = self.document.inputs.iter().map(|input| input.name.as_str());
        let input = self
            .document
            .input(name)
            .ok_or_else(|| error!(Manifest, "{}", text::unknown("input", name, names)))?;
        let undeclared = || {
            error!(
                Manifest,
                "the input `{name}` has no declared shape; give it a `shape` in the manifest"
            )
        };
        let shape =
            self.given_shape(name).or_else(|| input.shape.clone()).ok_or_else(undeclared)?;
        let len = limits::element_count(&shape, limits::ACTIVATION_VALUES)?;
        ensure!(len > 0, Manifest, "the input `{name}` has the empty shape {shape:?}");
        Ok(shape)
    }

    /// Changes with the files, and with whatever in the manifest changes the actions.
    pub(super) fn fingerprint(&self, manifest: &Manifest) -> u64 {
        let mut hasher = Xxh3::new();
        [&self.file]
            .into_iter()
            .chain(self.external.0.values())
            .for_each(|bytes| hasher.update(bytes));
        manifest.hash(&mut hasher);
        if self.precision != Precision::F32 {
            hasher.update(self.precision.name().as_bytes());
        }
        hasher.digest()
    }
}
