// Measures the page's frame times in each mode, and prints them as a table.
// node tests/measure.js PAGE_FOLDER [SCENE] [AGENTS]

import { launch, serve, setAgents, textOf } from "./browser.js";

const [folder, scene = "forage", agents = "8000"] = process.argv.slice(2);
const MODES = ["Inline", "Time-sliced", "Staggered", "4 ms budget"];
const ROUNDS = 5;
/** The page's percentiles are over its last 300 ticks, so these leave out the change of mode. */
const FRAMES = 600;

function waitForFrames(page, count) {
  return page.evaluate(async (count) => {
    for (let frame = 0; frame < count; frame += 1) {
      await new Promise(requestAnimationFrame);
    }
  }, count);
}

const browser = await launch();
const server = await serve(folder);
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.goto(server.url);
  await page.locator("#scene").selectOption(scene);
  await setAgents(page, agents);
  const rows = [];
  for (let round = 1; round <= ROUNDS; round += 1) {
    for (const mode of MODES) {
      await page.getByLabel(mode, { exact: true }).check();
      await waitForFrames(page, FRAMES);
      const figures = ["p50", "p99", "decisions"].map((id) => textOf(page, id, /\d/));
      const [p50, p99, decisionsPerSecond] = await Promise.all(figures);
      rows.push({ round, mode, p50, p99, decisionsPerSecond });
    }
  }
  console.log(`Chromium ${browser.version()}, ${scene}, ${agents} agents`);
  console.table(rows);
} finally {
  await browser.close();
  server.close();
}
