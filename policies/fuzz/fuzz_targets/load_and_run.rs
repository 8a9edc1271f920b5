//! Loads any bytes as a model, and runs whatever loads. A manifest may follow the model.
#![no_main]

#[path = "../../tests/policies/exercise.rs"]
mod exercise;

const SEPARATOR: &[u8] = b"#manifest#";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match bytes.windows(SEPARATOR.len()).position(|window| window == SEPARATOR) {
        Some(at) => exercise::load_and_run(&bytes[..at], Some(&bytes[at + SEPARATOR.len()..])),
        None => exercise::load_and_run(bytes, None),
    };
});
