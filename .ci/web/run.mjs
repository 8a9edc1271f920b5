// Runs the module's `main`, and returns the lines that it printed. `host` replaces imports.
//
// The imports stand in for the glue that the wasm-bindgen tool writes, which is slow to install.
// They cover our own functions, and the way from the global object to `performance.now()`.

const AN_OBJECT = 2000; // Any handle above those that wasm-bindgen keeps for constants.

export function run(module, host = {}) {
  const lines = [];
  const text = (start, length) =>
    Buffer.from(instance.exports.memory.buffer, start, length).toString();
  const known = {
    print: (start, length) => lines.push(text(start, length)),
    fail: (start, length) => {
      throw new Error(text(start, length));
    },
    has_mock_clock: () => "now" in host,
    has_simulated_time: () => "spend" in host,
    now: () => performance.now(),
    performance: () => AN_OBJECT,
    static_accessor_GLOBAL_THIS: () => AN_OBJECT,
    static_accessor_SELF: () => AN_OBJECT,
    externref_statics_end: () => AN_OBJECT - 1,
    is_undefined: () => false,
    object_clone_ref: (handle) => handle,
    object_drop_ref: () => {},
    ...host,
  };
  const imports = {};
  for (const { module: from, name } of WebAssembly.Module.imports(module)) {
    const bare = name.replace(/^(__wbg_|__wbindgen_)+/, "").replace(/_[0-9a-f]{16}$/, "");
    const missing = () => {
      throw new Error(`the module called ${name}, which run.mjs does not provide`);
    };
    (imports[from] ??= {})[name] = known[bare] ?? missing;
  }
  const instance = new WebAssembly.Instance(module, imports);
  instance.exports.main(0, 0);
  return lines;
}
