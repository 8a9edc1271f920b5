// Ticks the run from frame to frame, draws it, and shows what each frame has cost.

import { element, setText } from "./elements.js";
import { FramePlot, LearningPlot } from "./plots.js";
import { Stage } from "./stage.js";

/** @typedef {import("./wasm/throng_web.js").Run} Run */

/** Fast forward begins no tick after a frame has taken this many milliseconds. */
const FAST_FRAME = 12;
/** At more ticks than this in a frame, nothing can be followed by eye. */
const MAX_FAST_TICKS = 10;
/** The milliseconds from one writing of the figures to the next. */
const FIGURES_INTERVAL = 500;

/**
 * @param {number | undefined} time
 * @returns {string}
 */
const milliseconds = (time) => (time === undefined ? "–" : `${time.toFixed(1)} ms`);

export class Playback {
  isPaused = false;
  #run;
  #stage = new Stage(element("stage", HTMLCanvasElement));
  #frames = new FramePlot(element("frame-plot", HTMLCanvasElement));
  #learning = new LearningPlot(element("learning-plot", HTMLCanvasElement));
  #fast = element("fast", HTMLInputElement);
  #showAll = element("show-all", HTMLInputElement);
  /** When the next tick is due. */
  #due = 0;
  /** When the figures were last written, and the count of decisions then. */
  #written = { time: 0, decisions: 0 };

  /** @param {Run} run */
  constructor(run) {
    this.#run = run;
    this.#fast.addEventListener("change", () => this.#restartFigures());
    this.#beginEpisodes();
    requestAnimationFrame((now) => this.#frame(now));
  }

  /** @returns {Run} */
  get run() {
    return this.#run;
  }

  /**
   * Plays another run, and frees the last one.
   * @param {Run} run
   */
  replace(run) {
    this.#run.free();
    this.#run = run;
    this.#learning.clear();
    this.#beginEpisodes();
    this.#restartFigures();
  }

  /** @param {string} mode */
  setMode(mode) {
    this.#run.setMode(mode);
    this.#restartFigures();
  }

  /** No figure of the old settings may be taken for one of the new. */
  #restartFigures() {
    this.#frames.restart();
    this.#written = { time: performance.now(), decisions: this.#run.decisions() };
    for (const id of ["p99", "p50", "decisions", "reward", "progress"]) {
      setText(id, "–");
    }
  }

  /** The first tick puts the agents in their places, and there is nothing to draw before it. */
  #beginEpisodes() {
    this.#run.tick();
  }

  /** @param {number} now */
  #frame(now) {
    const start = performance.now();
    const engineTime = this.#tick(now, start);
    this.#stage.show(this.#run, this.#showAll.checked);
    this.#frames.draw();
    this.#learning.draw();
    if (now - this.#written.time >= FIGURES_INTERVAL) {
      this.#writeFigures(now);
    }
    if (engineTime !== undefined) {
      this.#frames.add(engineTime, performance.now() - start);
    }
    requestAnimationFrame((next) => this.#frame(next));
  }

  /**
   * Runs the frame's ticks, and returns the engine's time in them if there were any.
   * At normal speed a frame has one at most, so a crowd that is too large slows down.
   * @param {number} now
   * @param {number} start
   * @returns {number | undefined}
   */
  #tick(now, start) {
    const isFast = this.#fast.checked;
    if (this.isPaused || (!isFast && now < this.#due)) {
      return undefined;
    }
    const length = this.#run.tickLength();
    this.#due = isFast ? now : Math.max(this.#due + length, now);
    const maxTicks = isFast ? MAX_FAST_TICKS : 1;
    let engineTime = 0;
    let ticks = 0;
    do {
      engineTime += this.#run.tick();
      this.#learning.add(this.#run.updates(), this.#run.decisionReward());
      ticks += 1;
    } while (ticks < maxTicks && performance.now() - start < FAST_FRAME);
    return engineTime;
  }

  /** @param {number} now */
  #writeFigures(now) {
    const decisions = this.#run.decisions();
    const rate = (1000 * (decisions - this.#written.decisions)) / (now - this.#written.time);
    this.#written = { time: now, decisions };
    setText("p99", milliseconds(this.#frames.percentile(0.99)));
    setText("p50", milliseconds(this.#frames.percentile(0.5)));
    setText("decisions", Math.round(rate).toLocaleString("en"));
    setText("reward", this.#run.episodeReward()?.toFixed(2) ?? "–");
    setText("progress", this.#learning.describe());
  }
}
