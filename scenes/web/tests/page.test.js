// The page, as a visitor uses it. PAGE is its folder, and THRONG the native command.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { after, before, test } from "node:test";
import { launch, serve, setAgents, textOf } from "./browser.js";

const { PAGE, THRONG, SCREENSHOTS } = process.env;
const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 360, height: 740 };
const SCENES = ["balance", "corridor", "forage", "skirmish", "recall", "pendulum"];

let browser;
let server;
before(async () => {
  browser = await launch();
  server = await serve(PAGE);
});
after(async () => {
  await browser?.close();
  server?.close();
});

/** Runs a visit, and checks that nothing went wrong on the page and nothing came from elsewhere. */
async function visit(use, options = {}) {
  const page = await browser.newPage({ viewport: DESKTOP, ...options });
  page.setDefaultTimeout(180_000);
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (it) => it.url().startsWith(server.url) || problems.push(it.url()));
  try {
    await page.goto(server.url);
    await textOf(page, "policy", /^Playing the trained/);
    await use(page);
    assert.equal(await page.locator("#crash").textContent(), "");
    assert.deepEqual(problems, []);
  } finally {
    await page.close();
  }
}

function projectFile(path, name = basename(path)) {
  return { name, bytes: readFileSync(new URL(`../../../${path}`, import.meta.url)) };
}

const textFile = (name, text) => ({ name, bytes: Buffer.from(text) });
const ball = projectFile("scenes/src/balance/balance.onnx", "ball.onnx");
const swinger = projectFile("scenes/src/pendulum/trained.onnx");
const swingersManifest = projectFile("scenes/src/pendulum/trained.manifest.ron");

/** Runs the native command in a folder that has these files. */
function throng(words, files = []) {
  const cwd = mkdtempSync(join(tmpdir(), "throng-"));
  for (const { name, bytes } of files) {
    writeFileSync(join(cwd, name), bytes);
  }
  const outcome = spawnSync(THRONG, words, { cwd, encoding: "utf8" });
  rmSync(cwd, { recursive: true });
  assert.ifError(outcome.error);
  return outcome;
}

async function drop(page, ...files) {
  const plain = files.map(({ name, bytes }) => ({ name, bytes: [...bytes] }));
  const dataTransfer = await page.evaluateHandle((files) => {
    const transfer = new DataTransfer();
    for (const { name, bytes } of files) {
      transfer.items.add(new File([new Uint8Array(bytes)], name));
    }
    return transfer;
  }, plain);
  await page.dispatchEvent("#stage", "drop", { dataTransfer });
}

/** Compares the page's checksum with that of the command that it shows, and returns it. */
async function checkLockstep(page, files = []) {
  await page.getByRole("button", { name: "Compute a checksum" }).click();
  const checksum = await page.locator("#checksum").textContent();
  const command = await page.locator("#command").textContent();
  const words = command.replace("YOUR_MODEL.onnx", files[0]?.name).split(" ").slice(1);
  const native = throng([...words, "--json"], files);
  assert.equal(checksum, JSON.parse(native.stdout).action_checksum, command);
  assert.notEqual(checksum, "0000000000000000");
  return checksum;
}

/** How many colours the stage shows in the next frame. */
function countColors(page) {
  return page.evaluate(async () => {
    await new Promise(requestAnimationFrame);
    const pen = new OffscreenCanvas(200, 100).getContext("2d");
    pen.drawImage(document.getElementById("stage"), 0, 0, 200, 100);
    return new Set(new Uint32Array(pen.getImageData(0, 0, 200, 100).data.buffer)).size;
  });
}

async function screenshot(page, name) {
  if (SCREENSHOTS) {
    await page.screenshot({ path: join(SCREENSHOTS, `${name}.png`), fullPage: true });
  }
}

test("every scene runs, is drawn, and has the native checksum in lockstep", () =>
  visit(async (page) => {
    assert.deepEqual(await page.locator("#scene option").allTextContents(), SCENES);
    for (const scene of SCENES) {
      await page.getByRole("combobox", { name: "Scene" }).selectOption(scene);
      await textOf(page, "decisions", /^[1-9]/);
      assert((await countColors(page)) > 10, `${scene} is blank`);
      await checkLockstep(page);
      await screenshot(page, scene);
    }
  }));

test("every mode keeps the agents deciding", () =>
  visit(async (page) => {
    await setAgents(page, 200);
    for (const mode of ["Time-sliced", "Staggered", "4 ms budget", "Inline"]) {
      const note = await page.locator("#mode-note").textContent();
      await page.getByLabel(mode, { exact: true }).check();
      assert.notEqual(await page.locator("#mode-note").textContent(), note);
      await textOf(page, "decisions", /^[1-9]/);
      await textOf(page, "p99", / ms$/);
    }
  }));

test("a warning about the latency is that of the present mode", () =>
  visit(async (page) => {
    await textOf(page, "warnings", "a latency of 1, but the behaviour `Forage` has 0");
    await drop(page, ball);
    await textOf(page, "policy-error", "does not fit");
    assert.match(await page.locator("#warnings").textContent(), /has 0/);
    await page.getByLabel("Time-sliced").check();
    assert.doesNotMatch(await textOf(page, "warnings", "has 5"), /has 0/);
    await page.getByLabel("Staggered").check();
    await textOf(page, "warnings", /^$/);
  }));

test("a good model plays as it does natively, with its manifest", () =>
  visit(async (page) => {
    await page.locator("#scene").selectOption("pendulum");
    const builtIn = await checkLockstep(page);
    const halved = swingersManifest.bytes.toString().replace("kind: Values", "$&, scale: 0.5");
    const manifest = textFile(swingersManifest.name, halved);
    await drop(page, manifest);
    await textOf(page, "policy-error", "there is no `.onnx` file");
    await drop(page, swinger);
    await textOf(page, "policy", "Playing your model: trained.manifest.ron, trained.onnx");
    assert.notEqual(await checkLockstep(page, [swinger, manifest]), builtIn);

    await drop(page, swingersManifest);
    await page.locator("#lockstep").waitFor({ state: "hidden" });
    assert.equal(await checkLockstep(page, [swinger, swingersManifest]), builtIn);
  }));

test("a broken model gets the command line's error, and the scene plays on", () =>
  visit(async (page) => {
    await setAgents(page, 100);
    for (const file of [
      { name: "cut.onnx", bytes: ball.bytes.subarray(0, 3000) },
      textFile("empty.onnx", ""),
      textFile("pointer.onnx", "version https://git-lfs.github.com/spec/v1\n"),
      textFile("weights.pt", "not a model"),
      ball,
    ]) {
      const native = throng(["run", "forage", "--policy", file.name], [file]);
      assert.equal(native.status, 1);
      await drop(page, file);
      assert.equal(await textOf(page, "policy-error", file.name), native.stderr.trim());
    }
    await textOf(page, "policy", /^Playing the trained/);
    await textOf(page, "decisions", /^[1-9]/);
    await screenshot(page, "error");
  }));

test("files that do not make one model are refused", () =>
  visit(async (page) => {
    const external = projectFile("policies/tests/fixtures/external.onnx");
    const weights = projectFile("policies/tests/fixtures/external.onnx.data");
    for (const [files, error] of [
      [[weights], "there is no `.onnx` file"],
      [[ball, swinger], "both `ball.onnx` and `trained.onnx` could be the model"],
      [[ball, textFile("notes.txt", "")], "`notes.txt` is neither the manifest nor the weights"],
      [[ball, textFile("ball.manifest.ron", "(version: 1, actons: [])")], "did you mean `actions`"],
      [[external], "the external weights `external.onnx.data` are missing"],
      [[weights], "does not fit"],
    ]) {
      await drop(page, ...files);
      await textOf(page, "policy-error", error);
    }
    for (const [index, count] of [0, 2.5, 50_001].entries()) {
      await setAgents(page, 100 + index);
      await textOf(page, "crowd-error", /^$/);
      await setAgents(page, count);
      await textOf(page, "crowd-error", "a whole number from 1 to 50000");
    }
  }));

test("file names stay text", () =>
  visit(async (page) => {
    const name = '<img src="x" onerror="document.title=1">&amp;.onnx';
    await page.locator("#scene").selectOption("balance");
    await drop(page, { name, bytes: ball.bytes });
    await textOf(page, "policy", name);
    await drop(page, textFile(name, "broken"));
    await textOf(page, "policy-error", name);
    assert.equal(await page.locator("img").count(), 0);
  }));

test("an untrained crowd learns", () =>
  visit(async (page) => {
    await page.locator("#scene").selectOption("corridor");
    await page.getByRole("button", { name: "Learn from nothing" }).click();
    const progress = await textOf(page, "progress", /^Update ([2-9]\d|\d{3,})\./);
    const [first, last] = progress.match(/-?\d\.\d{3}/g).map(Number);
    // The best walk earns 0.93 in 7 decisions, which is 0.133 for each.
    assert(first < 0.05 && last > 0.1, progress);
    await screenshot(page, "learning");
  }));

test("it works from the keyboard", () =>
  visit(async (page) => {
    const tabTo = async (id) => {
      for (let presses = 0; presses < 20; presses += 1) {
        await page.keyboard.press("Tab");
        if (await page.evaluate((id) => document.activeElement.closest(id) !== null, `#${id}`)) {
          return;
        }
      }
      assert.fail(`Tab never reaches ${id}`);
    };
    await tabTo("pause");
    await page.keyboard.press("Space");
    await textOf(page, "decisions", /^0$/);
    await tabTo("modes");
    await page.keyboard.press("ArrowRight");
    await textOf(page, "mode-note", "spread over 5 ticks");
    await tabTo("scene");
    await page.keyboard.press("b");
    await textOf(page, "summary", "Tilt a platform");
    await tabTo("learn");
    await page.keyboard.press("Enter");
    await textOf(page, "policy", "is learning");
    const choosing = page.waitForEvent("filechooser");
    await tabTo("files");
    await page.keyboard.press("Space");
    const chooser = await choosing;
    await chooser.setFiles({ name: ball.name, mimeType: "", buffer: ball.bytes });
    await textOf(page, "policy", "Playing your model: ball.onnx");
  }));

test("it fits a phone, even with a long error", () =>
  visit(
    async (page) => {
      await textOf(page, "p99", / ms$/);
      await drop(page, textFile(`${"long".repeat(30)}.onnx`, "broken"));
      await textOf(page, "policy-error", "longlong");
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width);
      await screenshot(page, "phone");
    },
    { viewport: PHONE, isMobile: true, hasTouch: true },
  ));
