// Finds the page's elements, with their types.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) {
    throw new Error(`the page has no ${type.name} with the id ${id}`);
  }
  return found;
}

/**
 * Sets an element's text. File names and messages only ever reach the page as text.
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  element(id, HTMLElement).textContent = text;
}

/**
 * Gives a canvas a pixel for each of the screen's, and returns its size in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @returns {{width: number, height: number, scale: number}}
 */
export function fitCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  // Finer pixels than these cost more to fill than they show.
  const scale = Math.min(devicePixelRatio, 2);
  const columns = Math.round(width * scale);
  const rows = Math.round(height * scale);
  if (canvas.width !== columns || canvas.height !== rows) {
    canvas.width = columns;
    canvas.height = rows;
  }
  return { width, height, scale };
}
