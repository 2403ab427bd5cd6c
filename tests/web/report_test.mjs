// Reports, opened as files once their store is gone.

import assert from "node:assert/strict";
import { existsSync, rmSync, statSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { pageTest, sees } from "./browser.mjs";
import { markup, program, reportKinds, Store, scripts } from "./store.mjs";

const store = new Store();
function reportOf(run, file) {
  store.run("report", run, "-o", file);
  return pathToFileURL(store.path(file)).href;
}
const large = reportOf(store.grow({ runs: 0, tasks: 5000, logBytes: 0 }), "large.html");
store.run(program("gallery"), "--text", markup);
const gallery = reportOf("gallery", "gallery.html");
store.run("tuning");
const study = reportOf("tuning/1", "study.html");
rmSync(store.path("store"), { recursive: true });

pageTest("a report holds the run and what its steps added", gallery, async (page) => {
  await sees(page, "gallery/1succeeded", ".heading");
  await sees(page, "foreach rates", ".graph");
  await sees(page, "fit · loss", ".chart:has(canvas)");
  await sees(page, "GPU 0", ".lane");
  for (const kind of reportKinds) await sees(page, markup, `.report-${kind}`);
  await page.waitForFunction(() => document.querySelector(".report-image img").naturalWidth === 40);
  assert.equal(await page.locator("a[href^='#'], a[href^='/']").count(), 0);
  await sees(page, "Showing 1,000 of 1,001 rows. flowrun get gives all of it.");
  assert.equal(await page.getByText(/download/i).count(), 0);
});

pageTest("a report shows all of a study, and lists its trials once", study, async (page) => {
  await sees(page, "Study of trial");
  assert.equal(await page.locator(".parallel polyline").count(), 40);
  const rowsOf = (title) => page.locator(".card", { hasText: title }).locator("tbody tr");
  assert.equal(await rowsOf("Trials, best first").count(), 40);
  await page.getByRole("slider", { name: "Lowest method" }).press("PageUp");
  await sees(page, "40 of 40 are chosen");
  await page.setViewportSize({ width: 800, height: 900 });
  const tasks = rowsOf("Trials are listed with their study");
  assert.deepEqual(await tasks.locator(".task").allTextContents(), ["best"]);
  const { x, width } = await tasks.locator(".outcome").boundingBox();
  assert.ok(x + width <= 800);
});

pageTest("a large run's report says what it leaves out", large, async (page) => {
  await sees(page, "Showing 20 of 5,000 tasks of square.");
  await sees(page, "square.999 (999) threw: as planned", ".failure");
  assert.ok(statSync(store.path("large.html")).size < 2e6);
});

test("the command names its file, and checks its arguments", () => {
  assert.match(store.expect(2, "report").stderr, /no runs/);
  store.run(...scripts("true"));
  assert.match(store.expect(0, "report").stderr, /Wrote actions\/1 to actions-1.html/);
  assert.ok(existsSync(store.path("actions-1.html")));
  assert.match(store.run("report", "-o", "-"), /^<!doctype html>.*Permission is hereby granted/s);
  assert.match(store.expect(2, "report", "-o", "missing/a.html").stderr, /no folder/);
  assert.match(store.expect(2, "report", "actions/1/join").stderr, /not a task/);
});
