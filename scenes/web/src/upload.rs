//! Makes a model of the files that a visitor has dropped on the page.

use throng::Model;
use throng::policies::ModelSource;
use wasm_bindgen::prelude::*;

struct File {
    name: String,
    bytes: Vec<u8>,
}

impl File {
    fn has_extension(&self, extension: &str) -> bool {
        self.name.to_lowercase().ends_with(extension)
    }
}

/// A model's files: the ONNX file, and any manifest and external weights.
#[wasm_bindgen]
#[derive(Default)]
pub struct Upload {
    files: Vec<File>,
}

/// A model that has compiled, and may or may not fit a scene.
#[wasm_bindgen]
pub struct UploadedModel(Model);

impl UploadedModel {
    pub(crate) fn model(&self) -> &Model {
        &self.0
    }
}

#[wasm_bindgen]
impl Upload {
    /// Has no files yet.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file.
    pub fn add(&mut self, name: String, bytes: Vec<u8>) {
        self.files.push(File { name, bytes });
    }

    /// Compiles the model.
    ///
    /// # Errors
    /// If it does not load, or if a file has no part in it.
    pub fn open(mut self) -> Result<UploadedModel, JsError> {
        let manifest = self.take_one("manifest", |file| file.has_extension(".ron"))?;
        // The loader can say what a lone file of another format is, and how to convert it.
        let is_alone = matches!(self.files.as_slice(), [file] if !file.has_extension(".data"));
        let model = self.take_one("model", |file| is_alone || file.has_extension(".onnx"))?;
        let Some(model) = model else {
            return Err(JsError::new("there is no `.onnx` file; choose the model too"));
        };

        let mut source = ModelSource::from_bytes(&model.name, model.bytes)?;
        if let Some(manifest) = manifest {
            source = source.manifest(manifest.bytes)?;
        }
        for path in source.external_file_names() {
            // A browser gives a file's name without its folder.
            let name = path.rsplit(['/', '\\']).next().unwrap_or(&path);
            let Some(weights) = self.take_one("file of weights", |file| file.name == name)? else {
                let model = &model.name;
                let cause = format!("{model}: the external weights `{path}` are missing");
                return Err(JsError::new(&format!("{cause}; choose them with the model")));
            };
            source = source.external_file(path, weights.bytes);
        }
        if let Some(File { name, .. }) = self.files.first() {
            let model = &model.name;
            let cause = format!("`{name}` is neither the manifest nor the weights of `{model}`");
            return Err(JsError::new(&cause));
        }
        Ok(UploadedModel(source.compile()?))
    }
}

impl Upload {
    /// Takes out the file that has a role. Two such files are an error.
    fn take_one(
        &mut self,
        role: &str,
        has_role: impl Fn(&File) -> bool,
    ) -> Result<Option<File>, JsError> {
        let mut found = self.files.extract_if(.., |file| has_role(file));
        let Some(first) = found.next() else { return Ok(None) };
        if let Some(second) = found.next() {
            return Err(JsError::new(&format!(
                "both `{}` and `{}` could be the {role}; choose one",
                first.name, second.name
            )));
        }
        Ok(Some(first))
    }
}
