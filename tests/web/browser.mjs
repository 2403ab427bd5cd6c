// Chromium and Firefox, from PATH. Without its browser a suite is skipped, or fails if CI is set.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { build } from "./store.mjs";

function find(...names) {
  const found = process.env.PATH.split(":")
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .find(existsSync);
  if (found) return found;
  console.error(`${names[0]} is not installed`);
  process.exit(process.env.CI ? 1 : 77);
}

const { chromium, firefox } = createRequire(import.meta.url)(
  join(build, "tests/web/npm/playwright"),
);

export const launch = () =>
  process.env.TEST_BROWSER === "firefox"
    ? firefox.launch({
        channel: "moz-firefox",
        executablePath: find("firefox-esr", "firefox"),
        firefoxUserPrefs: { "network.dns.disabled": true },
      })
    : chromium.launch({
        executablePath: find("chromium", "chromium-browser"),
        args: ["--disable-gpu"],
      });

let browser;

/**
 * A test with a new tab at `link`. It also fails if a script throws, if the content security policy
 * is broken, if anything is asked of another origin, or if users' markup ran.
 */
export function pageTest(name, link, body) {
  if (!browser) {
    browser = launch();
    after(async () => (await browser).close());
  }
  test(name, async () => {
    const page = await (await browser).newPage({
      viewport: { width: 1400, height: 1000 },
    });
    page.setDefaultTimeout(60_000);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => {
      if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
        faults.push(message.text());
    });
    page.on("request", (request) => {
      const { origin, protocol } = new URL(request.url());
      if (protocol !== "data:" && origin !== new URL(link).origin) faults.push(request.url());
    });
    try {
      await page.goto(link);
      await body(page);
      assert.equal(await page.evaluate(() => window.ran), undefined);
      assert.equal(await page.locator("body script, img[src=x]").count(), 0);
    } finally {
      await page.close();
      assert.deepEqual(faults, []);
    }
  });
}

export const visit = (page, place) => page.evaluate((to) => location.assign(`#/${to}`), place);

/** Waits until an element that matches `selector` holds the text. */
export const sees = (page, text, selector = "main") =>
  page.locator(selector).filter({ hasText: text }).first().waitFor({ state: "attached" });

export const follow = (page, name) => page.getByRole("link", { name, exact: true }).first().click();
export const press = (page, name) =>
  page.getByRole("button", { name, exact: true }).first().click();

export const rowsBecome = (page, count) =>
  becomes(() => page.locator("main tbody tr").count(), count);

/** From one place in the element to another, each as shares of its width and height. */
export async function drag(page, locator, [fromX, fromY], [toX, toY]) {
  await locator.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await locator.boundingBox();
  await page.mouse.move(x + fromX * width, y + fromY * height);
  await page.mouse.down();
  await page.mouse.move(x + toX * width, y + toY * height, { steps: 4 });
  await page.mouse.up();
}

/** Waits until `read` gives what is expected. */
export async function becomes(read, expected) {
  const deadline = Date.now() + 60_000;
  while (!isDeepStrictEqual(await read(), expected) && Date.now() < deadline) await setTimeout(20);
  assert.deepEqual(await read(), expected);
}

export const textsBecome = (page, selector, texts) =>
  becomes(() => page.locator(selector).allTextContents(), texts);

export async function enter(page, label, text) {
  await page.getByLabel(label).fill(text);
  await page.keyboard.press("Enter");
}
