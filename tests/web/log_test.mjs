// Reading and searching a log.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { becomes, enter, pageTest, press, sees, visit } from "./browser.mjs";
import { Store, scripts } from "./store.mjs";

const store = new Store();
const large = store.grow({ runs: 0, tasks: 1, logBytes: 1e6 });
store.run(...scripts("seq 50000; printf 'CUDA \\033[1;31mError\\033[0m: (a+b)\\n'; seq 50000"));
const ui = await store.serve();

/** The line at the top of what the log's box shows. */
const topLine = (page) =>
  page.locator(".log").evaluate((box) => {
    const lines = box.textContent.split("\n");
    return lines[Math.floor((box.scrollTop / box.scrollHeight) * lines.length)];
  });

pageTest("a long log is paged and searched", ui.link, async (page) => {
  await visit(page, `${large}/square.0`);
  await sees(page, "the last line", ".log");
  await press(page, "Start");
  await sees(page, "the first line", ".log");
  await page.keyboard.press("/");
  await page.keyboard.type("last line\n");
  await sees(page, "last line", ".log mark");
  await page.keyboard.press("Enter");
  await sees(page, "No further match");
});

pageTest(
  "a search ignores colours and case, and shows the lines before a hit",
  ui.link,
  async (page) => {
    await visit(page, "actions/1/act.0");
    await enter(page, "Find in the log", "cuda error: (A+B)");
    await sees(page, /^CUDA Error: \(a\+b\)$/, ".log mark");
    const before = 50_000 - Number(await topLine(page));
    assert.ok(before > 2 && before < 20, `${before} lines before it are in view`);
  },
);

pageTest("a live log stands still while it is read, until Follow", ui.link, async (page) => {
  const waitFor = (file) => `until test -e ${file}; do sleep 0.05; done`;
  store.start(...scripts(`seq 30000; ${waitFor("more")}; seq 30001 60000; ${waitFor("end")}`));
  await visit(page, "actions/2/act.0");
  await sees(page, "29999 30000", ".log");
  await page.locator(".log").hover();
  await page.mouse.wheel(0, -2000);
  await becomes(() => page.getByRole("button", { name: "Follow" }).isEnabled(), true);
  await sees(page, "of 164.9 KiB", ".pager");
  const read = Number(await topLine(page));
  writeFileSync(store.path("more"), "");
  await sees(page, "of 340.7 KiB", ".pager");
  assert.ok(Math.abs((await topLine(page)) - read) < 150 && read < 30_000);
  await press(page, "Follow");
  await sees(page, "59999 60000", ".log");
  writeFileSync(store.path("end"), "");
  await sees(page, "succeeded", ".heading");
});
