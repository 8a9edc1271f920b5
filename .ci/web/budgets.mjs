// Checks that time budgets hold on the clocks that browsers round. Time is simulated, so nothing
// here depends on the machine's speed.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { run } from "./run.mjs";

// In milliseconds.
const FINE = 1e-6;
const COARSE = [0.1, 1];
const READING = 0.0002;
const FRAME = 1000 / 60;
// The first ticks of a game are spent on finding what its work costs.
const SETTLING_TICKS = 100;

// Returns the figures of each game, on a clock that is rounded down to `resolution`.
function play(module, resolution) {
  let time = 0;
  let start = 0;
  const ticks = [];
  const lines = run(module, {
    now: () => resolution * Math.floor((time += READING) / resolution),
    spend: (milliseconds) => (time += milliseconds),
    begin_tick: () => (start = time),
    end_tick: () => {
      ticks.push(time - start);
      // A fixed, irregular jitter makes ticks begin anywhere between two steps of the clock.
      time = start + FRAME + createHash("md5").update(`${ticks.length}`).digest()[0] / 256;
    },
  });
  const length = ticks.length / lines.length;
  return lines.map((line, index) => {
    const [name, budget, decisions, faults] = line.split(" ");
    const times = ticks.slice(index * length + SETTLING_TICKS, (index + 1) * length);
    const mean = times.reduce((sum, time) => sum + time) / times.length;
    const p99 = times.sort((a, b) => a - b)[Math.floor(0.99 * times.length)];
    return { name, budget: budget / 1000, decisions: +decisions, faults: +faults, mean, p99 };
  });
}

export function checkBudgets(module) {
  const onFineClock = play(module, FINE);
  for (const resolution of COARSE) {
    const games = play(module, resolution);
    assert(games.length > 0, "no game was played");
    games.forEach((game, index) => {
      const share = game.decisions / onFineClock[index].decisions;
      const context = JSON.stringify({ resolution, ...game, share });
      assert.equal(game.faults, 0, context);
      assert(game.mean <= game.budget, `the mean is over the budget: ${context}`);
      assert(game.p99 <= game.budget + resolution, `ticks run over by a step: ${context}`);
      // These slices can only stop when the clock moves, which may be half-way through the budget.
      const stopsEarly = game.name === "whenReady" && game.budget < 2 * resolution;
      assert(share >= (stopsEarly ? 0.4 : 0.75), `too few agents decide: ${context}`);
    });
    console.log(`${games.length} time budgets hold on a clock of ${resolution} ms.`);
  }
}
