// node check.mjs MODULE.wasm NATIVE_OUTPUT

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { checkBudgets } from "./budgets.mjs";
import { run } from "./run.mjs";

// The web rounds a multiply-add twice, and AVX2 once.
const TOLERANCE = 1e-4;

const numbers = (text) => text.split(" ").filter(Boolean).map(Number);

// Returns the largest difference.
function compare(wasm, native) {
  assert.equal(wasm.length, native.length, "the numbers of lines differ");
  let largest = 0;
  wasm.forEach((line, index) => {
    const [ours, theirs] = [line, native[index]].map((text) => text.split("|"));
    const [actual, expected] = [numbers(ours[1]), numbers(theirs[1])];
    const both = `the targets disagree\n  wasm:   ${line}\n  native: ${native[index]}`;
    assert(ours[0] === theirs[0] && actual.length === expected.length, both);
    actual.forEach((value, column) => {
      largest = Math.max(largest, Math.abs(value - expected[column]));
      assert(largest <= TOLERANCE, both);
    });
  });
  return largest;
}

function checkDecisions(module, native) {
  const wasm = run(module);
  const counts = ["balance", "attention", "recurrent", "visual", "lockstep"].map((name) => {
    const count = wasm.filter((line) => line.startsWith(name)).length;
    assert(count > 0, `there are no ${name} lines`);
    return `${count} ${name}`;
  });
  const largest = compare(wasm, native);
  console.log(`These match native, within ${largest.toExponential(1)}: ${counts.join(", ")}.`);

  const nudged = native[0].replace(/\S+$/, (value) => Number(value) + 3 * TOLERANCE);
  assert.throws(() => compare(wasm, native.with(0, nudged)), /disagree/);
}

// The clocks move by a fixed step at each reading, so nothing here depends on the machine's speed.
function checkClocks(module) {
  const [fast, slow, stopped] = [0.0001, 0.5, 0].map((milliseconds) => {
    let now = 0;
    const lines = run(module, { now: () => (now += milliseconds) });
    return Object.fromEntries(lines.map((line) => [line.split(" ")[0], +line.split(" ")[1]]));
  });
  console.log({ fast, slow, stopped });
  assert(fast.slicedTicks >= 15, "each tick from the first batch on should run a slice");
  assert.equal(fast.ticksUntilReady, 1, "a fast host should land it at the next Collect");
  assert(slow.ticksUntilReady > 1 && slow.ticksUntilReady < 90, "a slow host should take longer");
  assert.equal(fast.largestBatch, 500);
  assert(slow.largestBatch < 50, "a budget should hold a slow host back");
  assert(stopped.largestBatch < 50, "a coarse clock should not make decisions seem free");
}

const [modulePath, nativePath] = process.argv.slice(2);
const module = new WebAssembly.Module(readFileSync(modulePath));
checkDecisions(module, readFileSync(nativePath, "utf8").trimEnd().split("\n"));
checkClocks(module);
checkBudgets(module);
