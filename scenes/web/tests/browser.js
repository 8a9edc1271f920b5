// Starts Chromium and a server on loopback, for the tests and the benchmark.

import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import sirv from "sirv";

/** Takes the browser that CHROMIUM names, or else `chromium` on the PATH. */
export function launch() {
  const candidates = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) {
    throw new Error("install Chromium, or set CHROMIUM to its path");
  }
  return chromium.launch({ executablePath, args: ["--enable-unsafe-swiftshader"] });
}

/** Serves a folder. `intercept` may answer a request itself, and then returns true. */
export async function serve(folder, intercept = () => false) {
  const files = sirv(folder, { dev: true });
  const server = createServer((request, response) => {
    if (!intercept(request, response)) {
      files(request, response);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

/** Waits until the element with this id has text that matches, and returns the text. */
export async function textOf(page, id, pattern) {
  const element = page.locator(`#${id}`);
  await element.filter({ hasText: pattern }).waitFor({ state: "attached" });
  return element.textContent();
}

export async function setAgents(page, count) {
  await page.getByLabel("Agents", { exact: true }).fill(String(count));
  await page.keyboard.press("Enter");
}
