// The plots of frame times and of learning, and the figures behind them.

import { fitCanvas } from "./elements.js";

/** How many frames the plot of times shows. */
const BARS = 150;
/** This many bars may run off the top, so that the frames of starting up do not set the scale. */
const CUT_BARS = 3;
/** How many frames the percentiles are taken over. */
const SAMPLES = 300;
const FRAME_AT_60_HZ = 1000 / 60;
/** When the learning curve has this many points, every other one is dropped. */
const MAX_POINTS = 1000;

const style = getComputedStyle(document.documentElement);

/**
 * @param {string} name
 * @returns {string}
 */
const color = (name) => style.getPropertyValue(`--${name}`);

/**
 * Clears a canvas, and returns a pen that draws on it in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @returns {{pen: CanvasRenderingContext2D, width: number, height: number}}
 */
function blank(canvas) {
  const { width, height, scale } = fitCanvas(canvas);
  const pen = canvas.getContext("2d");
  if (!pen) {
    throw new Error("this browser cannot draw on a canvas");
  }
  pen.setTransform(scale, 0, 0, scale, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.font = "12px system-ui, sans-serif";
  return { pen, width, height };
}

/**
 * Writes on a patch of the background, so that it can be read over the plot.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} left
 * @param {number} top
 * @param {string} colorName
 */
function label(pen, text, left, top, colorName) {
  pen.fillStyle = color("night");
  pen.fillRect(left, top, pen.measureText(text).width + 8, 15);
  pen.fillStyle = color(colorName);
  pen.fillText(text, left + 4, top + 12);
}

/** The milliseconds that the page's thread has spent on each recent frame with a tick. */
export class FramePlot {
  #canvas;
  /** @type {{engine: number, whole: number}[]} */
  #frames = [];
  /** How many of those belong to the present settings. */
  #current = 0;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
  }

  /**
   * @param {number} engine
   * @param {number} whole
   */
  add(engine, whole) {
    this.#frames.push({ engine, whole });
    if (this.#frames.length > SAMPLES) {
      this.#frames.shift();
    }
    this.#current = Math.min(this.#current + 1, SAMPLES);
  }

  /** Starts the percentiles again. The old bars stay, so that the change can be seen. */
  restart() {
    this.#current = 0;
  }

  /**
   * @param {number} share From 0 to 1.
   * @returns {number | undefined}
   */
  percentile(share) {
    const current = this.#frames.slice(this.#frames.length - this.#current);
    const times = current.map((frame) => frame.whole).sort((a, b) => a - b);
    return times[Math.ceil(share * times.length) - 1];
  }

  draw() {
    const { pen, width, height } = blank(this.#canvas);
    const bars = this.#frames.slice(-BARS);
    const times = bars.map((frame) => frame.whole).sort((a, b) => b - a);
    const slowest = times[CUT_BARS] ?? 0;
    const top = 10 * Math.max(3, Math.ceil(slowest / 10));
    const pixels = height / top;
    const pitch = width / BARS;
    for (const [part, colorName] of /** @type {const} */ ([
      ["whole", "stone"],
      ["engine", "blue"],
    ])) {
      pen.fillStyle = color(colorName);
      bars.forEach((frame, index) => {
        const left = width - (bars.length - index) * pitch;
        pen.fillRect(left, height, 0.8 * pitch, -frame[part] * pixels);
      });
    }
    const line = Math.round(height - FRAME_AT_60_HZ * pixels);
    pen.fillStyle = color("amber");
    pen.fillRect(0, line, width, 1);
    label(pen, `${top} ms`, 0, 0, "mist");
    label(pen, "16.7 ms: a frame at 60 Hz", 0, line - 15, "amber");
  }
}

/** The mean reward of a decision, at each update. */
export class LearningPlot {
  #canvas;
  /** @type {{update: number, reward: number}[]} */
  #points = [];

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
  }

  clear() {
    this.#points = [];
  }

  /**
   * Notes the latest update, unless it has been noted.
   * @param {number} update
   * @param {number | undefined} reward
   */
  add(update, reward) {
    if (reward === undefined || update === this.#points.at(-1)?.update) {
      return;
    }
    if (this.#points.length === MAX_POINTS) {
      this.#points = this.#points.filter((_, index) => index % 2 === 0);
    }
    this.#points.push({ update, reward });
  }

  /** @returns {string} */
  describe() {
    const first = this.#points.at(0);
    const last = this.#points.at(-1);
    if (!first || !last) {
      return "The agents act at random, and gather decisions for the first update.";
    }
    const change = `from ${first.reward.toFixed(3)} to ${last.reward.toFixed(3)}`;
    return `Update ${last.update}. The reward for a decision has gone ${change}.`;
  }

  draw() {
    const { pen, width, height } = blank(this.#canvas);
    const last = this.#points.at(-1);
    if (!last || this.#points.length < 2) {
      return;
    }
    const rewards = this.#points.map((point) => point.reward);
    const low = Math.min(...rewards);
    const high = Math.max(...rewards);
    pen.beginPath();
    for (const { update, reward } of this.#points) {
      const across = (update - 1) / (last.update - 1);
      const down = (high - reward) / (high - low || 1);
      pen.lineTo(across * width, 4 + down * (height - 8));
    }
    pen.strokeStyle = color("green");
    pen.lineWidth = 2;
    pen.stroke();
    label(pen, high.toFixed(3), 0, 0, "mist");
    label(pen, low.toFixed(3), width - 50, height - 15, "mist");
  }
}
