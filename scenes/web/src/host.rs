//! What the module asks of the page: painting triangles, and showing warnings and panics.

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// The page's `Stage`.
    #[wasm_bindgen(typescript_type = "import('../stage.js').Stage")]
    pub type Stage;

    /// Each vertex has two coordinates, in pixels from the centre, and four bytes of colour.
    #[wasm_bindgen(method)]
    pub(crate) fn paint(this: &Stage, positions: &[f32], colors: &[u8], triangles: &[u32]);
}

#[wasm_bindgen(raw_module = "../messages.js")]
extern "C" {
    #[wasm_bindgen(js_name = showWarning)]
    fn show_warning(message: &str);

    #[wasm_bindgen(js_name = showCrash)]
    fn show_crash(message: &str);
}

struct PageLog;

impl log::Log for PageLog {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.level() <= log::Level::Warn
    }

    fn log(&self, record: &log::Record) {
        show_warning(&record.args().to_string());
    }

    fn flush(&self) {}
}

#[wasm_bindgen(start)]
fn send_messages_to_the_page() {
    std::panic::set_hook(Box::new(|panic| show_crash(&panic.to_string())));
    if log::set_logger(&PageLog).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
}
