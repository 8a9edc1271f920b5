// The `hot_reload` example as a Bevy app on the web. ASSET_EXAMPLE is its folder.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launch, serve } from "./browser.js";

let browser;
before(async () => {
  browser = await launch();
});
after(() => browser?.close());

/**
 * Runs the example, with other answers for some of its files. Returns its console's lines, up to
 * the first that matches `last`.
 */
async function consoleUntil(last, answers) {
  const server = await serve(process.env.ASSET_EXAMPLE, (request, response) => {
    const answer = answers[request.url.replace("/examples/assets/", "")];
    if (answer) {
      response.writeHead(answer.status).end(answer.body);
    }
    return answer !== undefined;
  });
  const page = await browser.newPage();
  const lines = [];
  page.on("console", (message) => lines.push(message.text()));
  page.on("pageerror", (error) => lines.push(error.message));
  try {
    const predicate = (message) => last.test(message.text());
    const ending = page.waitForEvent("console", { predicate, timeout: 180_000 });
    await Promise.all([page.goto(server.url), ending]);
    return lines.join("\n");
  } catch (cause) {
    throw new Error(`the console has:\n${lines.join("\n")}`, { cause });
  } finally {
    await page.close();
    server.close();
  }
}

const MANIFEST = "homing.manifest.ron";
const STEERS_OR_WAITS = /the drone steers|still waiting/;

test("a manifest is read over HTTP", async () => {
  const body = '(version: 1, actions: [(output: "actions", kind: Values, scale: 2.0)])';
  const lines = await consoleUntil(STEERS_OR_WAITS, { [MANIFEST]: { status: 200, body } });
  assert.match(lines, /steers \[-6\.0, -8\.0\]/);
});

for (const status of [404, 403]) {
  test(`a model plays with no manifest, on a host that answers ${status}`, async () => {
    const lines = await consoleUntil(STEERS_OR_WAITS, { [MANIFEST]: { status } });
    assert.match(lines, /steers \[-3\.0, -4\.0\]/);
  });
}

test("a host that answers with its home page is explained", async () => {
  const answers = { [MANIFEST]: { status: 200, body: "<!DOCTYPE html><title>Home</title>" } };
  assert.match(await consoleUntil(STEERS_OR_WAITS, answers), /a web page.*read_manifest/);
});

test("a manifest that the host fails to send is not taken for none", async () => {
  const lines = await consoleUntil(STEERS_OR_WAITS, { [MANIFEST]: { status: 500 } });
  assert.match(lines, /cannot read homing\.manifest\.ron.*500.*still waiting/);
});

test("a missing model is reported", async () => {
  const lines = await consoleUntil(STEERS_OR_WAITS, { "homing.onnx": { status: 404 } });
  assert.match(lines, /not found.*homing\.onnx.*still waiting/);
});

test("a warning reaches the console of a game with no logger", async () => {
  const body = '(version: 1, actions: [(output: "actions", kind: Values)], period: 5)';
  const lines = await consoleUntil(STEERS_OR_WAITS, { [MANIFEST]: { status: 200, body } });
  assert.match(lines, /warning: .*trained with a period of 5/);
});
