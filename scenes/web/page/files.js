// Takes the files that a visitor drops or chooses, and opens them as a model.

import { Upload } from "./wasm/throng_web.js";

/** The page holds several copies of a model while it loads, in 4 GiB at most. */
const MAX_MEBIBYTES = 256;

/**
 * @param {File} file
 * @returns {boolean}
 */
const isCompanion = (file) => /\.(ron|data)$/i.test(file.name);

/**
 * Calls `use` with a model's files, whenever some are dropped on the page or chosen in `input`.
 * A manifest or weights that come alone are added to the model that came last, or wait for one.
 * @param {HTMLInputElement} input
 * @param {(files: File[]) => void} use
 */
export function onFiles(input, use) {
  /** @type {File[]} */
  let held = [];
  /** @param {FileList | null | undefined} list */
  const take = (list) => {
    const files = [...(list ?? [])];
    if (files.length === 0) {
      return;
    }
    const hasManifest = files.some((file) => /\.ron$/i.test(file.name));
    /** @param {File} old */
    const isReplaced = (old) =>
      files.some((file) => file.name === old.name) || (hasManifest && /\.ron$/i.test(old.name));
    const isSameModel = files.every(isCompanion) || held.every(isCompanion);
    held = isSameModel ? [...held.filter((old) => !isReplaced(old)), ...files] : files;
    use(held);
  };

  input.addEventListener("change", () => {
    take(input.files);
    // Otherwise choosing the same file again, after an edit, would not count as a change.
    input.value = "";
  });
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    document.body.classList.add("is-dragging");
  });
  document.addEventListener("dragleave", () => document.body.classList.remove("is-dragging"));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    document.body.classList.remove("is-dragging");
    take(event.dataTransfer?.files);
  });
}

/**
 * @param {File[]} files
 * @returns {Promise<import("./wasm/throng_web.js").UploadedModel>}
 */
export async function openModel(files) {
  const size = files.reduce((sum, file) => sum + file.size, 0);
  if (size > MAX_MEBIBYTES * 2 ** 20) {
    throw new Error(`the files are past this page's limit of ${MAX_MEBIBYTES} MiB`);
  }
  const contents = await Promise.all(files.map(read));
  const upload = new Upload();
  for (const { name, bytes } of contents) {
    upload.add(name, bytes);
  }
  return upload.open();
}

/**
 * @param {File} file
 * @returns {Promise<{name: string, bytes: Uint8Array}>}
 */
async function read(file) {
  try {
    return { name: file.name, bytes: new Uint8Array(await file.arrayBuffer()) };
  } catch (cause) {
    throw new Error(`${file.name}: cannot read it: ${cause}`);
  }
}
