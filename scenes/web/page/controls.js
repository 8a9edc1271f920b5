// Turns the visitor's choices into runs. A choice that is refused leaves the last run playing.

import { element, setText } from "./elements.js";
import { onFiles, openModel } from "./files.js";
import { clearTimingWarnings, clearWarnings, showError } from "./messages.js";
import { Playback } from "./playback.js";
import { Run, scenes } from "./wasm/throng_web.js";

/**
 * @typedef {import("./wasm/throng_web.js").UploadedModel} UploadedModel
 * @typedef {{kind: "built-in" | "learning"} | {kind: "own", model: UploadedModel, names: string}} Policy
 * @typedef {{scene: string, agents: number, policy: Policy}} Choices
 */

/**
 * The number of agents that a scene starts with, where that is not `USUAL_AGENTS`.
 * @type {Record<string, number>}
 */
const STARTING_AGENTS = { forage: 4000, balance: 2000, skirmish: 140 };
const USUAL_AGENTS = 256;
const FIRST_SCENE = "forage";
const LOCKSTEP_AGENTS = 28;
const LOCKSTEP_TICKS = 50;

const sceneInput = element("scene", HTMLSelectElement);
const agentsInput = element("agents", HTMLInputElement);
const fastInput = element("fast", HTMLInputElement);
const pauseButton = element("pause", HTMLButtonElement);
const modes = element("modes", HTMLFieldSetElement);

/** @returns {string} */
const chosenMode = () => modes.querySelector("input:checked")?.getAttribute("value") ?? "";

/**
 * @param {string} scene
 * @returns {Choices}
 */
function choicesFor(scene) {
  return { scene, agents: STARTING_AGENTS[scene] ?? USUAL_AGENTS, policy: { kind: "built-in" } };
}

/**
 * @param {Choices} choices
 * @param {boolean} isLockstep A lockstep run keeps the scene's own timing, as `throng run` does.
 * @returns {Run}
 */
function startRun({ scene, agents, policy }, isLockstep) {
  const run = new Run(scene, agents, isLockstep);
  try {
    if (!isLockstep) {
      run.setMode(chosenMode());
    }
    if (!isLockstep && policy.kind !== "built-in") {
      clearWarnings();
    }
    if (policy.kind === "own") {
      run.useModel(policy.model);
    } else if (policy.kind === "learning" && !isLockstep) {
      run.learn();
    }
    return run;
  } catch (error) {
    run.free();
    throw error;
  }
}

/**
 * @param {string} mode
 * @param {number | undefined} period
 * @returns {string}
 */
function describeMode(mode, period) {
  if (mode === "budget") {
    return "Throng takes about 4 ms from each tick. If the crowd needs more, agents decide less often. Learning takes time on top of that.";
  }
  if (period === undefined || period === 1) {
    return "These agents decide as often as they can, so there are no quiet ticks to move work to. Time slicing only makes their actions a tick late.";
  }
  if (mode === "inline") {
    return `All agents decide together once in ${period} ticks, and that frame waits for them.`;
  }
  if (mode === "sliced") {
    return `All agents decide together, but the work is spread over ${period} ticks. Their actions come that much later.`;
  }
  return `The agents take turns, so each tick has one in ${period} of them. This is Throng's default.`;
}

/**
 * @param {Policy} policy
 * @returns {string}
 */
function describePolicy(policy) {
  if (policy.kind === "own") {
    return `Playing your model: ${policy.names}`;
  }
  return policy.kind === "learning"
    ? "A new network is learning from the agents' rewards."
    : "Playing the trained network that comes with the scene.";
}

export class Controls {
  #choices = choicesFor(FIRST_SCENE);
  #playback = new Playback(startRun(this.#choices, false));
  #summaries = new Map(scenes().map((scene) => [scene.name, scene.summary]));
  /** Counts the choices of a policy, so that files which load slowly cannot undo a later one. */
  #turn = 0;

  constructor() {
    sceneInput.append(...[...this.#summaries.keys()].map((name) => new Option(name)));
    sceneInput.addEventListener("change", () => {
      this.#choose(choicesFor(sceneInput.value), "crowd-error");
    });
    agentsInput.addEventListener("change", () => this.#changeAgents());
    modes.addEventListener("change", () => this.#changeMode());
    pauseButton.addEventListener("click", () => this.#setPaused(!this.#playback.isPaused));
    element("learn", HTMLButtonElement).addEventListener("click", () => {
      this.#choosePolicy({ kind: "learning" });
      this.#setPaused(false);
    });
    element("built-in", HTMLButtonElement).addEventListener("click", () => {
      this.#choosePolicy({ kind: "built-in" });
    });
    element("check", HTMLButtonElement).addEventListener("click", () => this.#computeChecksum());
    onFiles(element("files", HTMLInputElement), (files) => this.#useFiles(files));
    this.#setPaused(matchMedia("(prefers-reduced-motion: reduce)").matches);
    this.#showChoices();
  }

  /**
   * Starts the scene again with these choices, and returns whether it could.
   * @param {Choices} choices
   * @param {string} errorId The element that shows a refusal.
   * @returns {boolean}
   */
  #choose(choices, errorId) {
    const last = this.#choices;
    for (const id of ["crowd-error", "policy-error", "lockstep-error"]) {
      setText(id, "");
    }
    const restoreWarnings = clearWarnings();
    try {
      this.#playback.replace(startRun(choices, false));
    } catch (error) {
      showError(errorId, error);
      restoreWarnings();
      this.#showChoices();
      return false;
    }
    this.#choices = choices;
    if (last.policy !== choices.policy) {
      this.#turn += 1;
      fastInput.checked = choices.policy.kind === "learning";
      if (last.policy.kind === "own") {
        last.policy.model.free();
      }
    }
    element("lockstep", HTMLElement).hidden = true;
    this.#showChoices();
    return true;
  }

  /**
   * @param {Policy} policy
   * @returns {boolean}
   */
  #choosePolicy(policy) {
    return this.#choose({ ...this.#choices, policy }, "policy-error");
  }

  #changeAgents() {
    if (agentsInput.validity.valid) {
      this.#choose({ ...this.#choices, agents: agentsInput.valueAsNumber }, "crowd-error");
      return;
    }
    const limits = `a whole number from ${agentsInput.min} to ${agentsInput.max}`;
    showError("crowd-error", `the number of agents must be ${limits}`);
    this.#showChoices();
  }

  #changeMode() {
    clearTimingWarnings();
    try {
      this.#playback.setMode(chosenMode());
      this.#showChoices();
    } catch (error) {
      showError("mode-note", error);
    }
  }

  /** @param {File[]} files */
  async #useFiles(files) {
    this.#turn += 1;
    const turn = this.#turn;
    try {
      const model = await openModel(files);
      const names = files.map((file) => file.name).join(", ");
      if (turn !== this.#turn || !this.#choosePolicy({ kind: "own", model, names })) {
        model.free();
      }
    } catch (error) {
      if (turn !== this.#turn) {
        return;
      }
      showError("policy-error", error);
    }
    element("policy-error", HTMLElement).scrollIntoView({ block: "nearest" });
  }

  /** @param {boolean} isPaused */
  #setPaused(isPaused) {
    this.#playback.isPaused = isPaused;
    pauseButton.textContent = isPaused ? "Play" : "Pause";
  }

  #computeChecksum() {
    const { scene, policy } = this.#choices;
    setText("lockstep-error", "");
    const restoreWarnings = clearWarnings();
    try {
      const run = startRun({ scene, policy, agents: LOCKSTEP_AGENTS }, true);
      for (let tick = 0; tick < LOCKSTEP_TICKS; tick += 1) {
        run.tick();
      }
      // A file's name could mean something to a shell, so it is left out of the command.
      const name = policy.kind === "own" ? "YOUR_MODEL.onnx" : run.builtInPolicy();
      const size = `--agents ${LOCKSTEP_AGENTS} --ticks ${LOCKSTEP_TICKS}`;
      element("lockstep", HTMLElement).hidden = false;
      setText("checksum", run.checksum());
      setText("command", `throng run ${scene} --policy ${name} ${size} --lockstep`);
      run.free();
    } catch (error) {
      showError("lockstep-error", error);
    }
    restoreWarnings();
  }

  #showChoices() {
    const { scene, agents, policy } = this.#choices;
    sceneInput.value = scene;
    agentsInput.valueAsNumber = agents;
    setText("summary", this.#summaries.get(scene) ?? "");
    setText("mode-note", describeMode(chosenMode(), this.#playback.run.period()));
    setText("policy", describePolicy(policy));
    element("learning", HTMLElement).hidden = policy.kind !== "learning";
  }
}
