//! What differs between a JavaScript host and a process.

pub use platform::*;

#[cfg(target_family = "wasm")]
mod platform {
    #[wasm_bindgen::prelude::wasm_bindgen(js_namespace = host)]
    extern "C" {
        pub fn print(line: &str);
        pub fn fail(cause: &str);
        pub fn has_mock_clock() -> bool;
        pub fn has_simulated_time() -> bool;
        /// Moves simulated time on.
        pub fn spend(milliseconds: f64);
        pub fn begin_tick();
        pub fn end_tick();
    }
}

#[cfg(not(target_family = "wasm"))]
mod platform {
    pub fn print(line: &str) {
        println!("{line}");
    }

    pub fn fail(cause: &str) {
        eprintln!("{cause}");
    }
}
