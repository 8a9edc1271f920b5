// Loads the wasm module, and starts the page.

import { Controls } from "./controls.js";
import { element } from "./elements.js";
import { showCrash } from "./messages.js";
import loadModule from "./wasm/throng_web.js";

addEventListener("error", (event) => showCrash(event.message));

await loadModule();
element("loading", HTMLElement).hidden = true;
element("main", HTMLElement).hidden = false;
new Controls();
