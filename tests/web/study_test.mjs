// A study, and choosing among its trials.

import assert from "node:assert/strict";
import { drag, follow, pageTest, rowsBecome, sees, visit } from "./browser.mjs";
import { Store } from "./store.mjs";

const store = new Store();
store.run("tuning", "--max-workers", "1");
store.run("pareto", "--max-workers", "1");
const ui = await store.serve();
const trials = JSON.parse(store.run("trials", "tuning", "--sort", "score", "--json"));
const plain = trials.filter(({ parameters }) => parameters.method === "plain");
const gripOf = (page, name) => page.locator(".axis", { hasText: name }).locator(".grip");

pageTest("a study shows its history, curves and coordinates", ui.link, async (page) => {
  const pruned = trials.filter(({ status }) => status === "pruned").length;
  await visit(page, "tuning/1");
  await sees(page, `Best trial${trials[0].task}`);
  await follow(page, "All trials");
  await sees(page, `Best trial${trials[0].task}Finished${40 - pruned}Pruned${pruned}`);
  await sees(page, "Reported score", ".chart:has(canvas)");
  assert.equal(await page.locator(".parallel polyline.pruned").count(), pruned);
});

pageTest("a study shows its front, importances and other results", ui.link, async (page) => {
  const front = JSON.parse(store.run("trials", "pareto", "--front", "--json"));
  const [{ hyperparameter, importance }] = JSON.parse(
    store.run("trials", "pareto", "--importance", "--json"),
  );
  await visit(page, "pareto/1?tab=study");
  await sees(page, `On the front${front.length}`);
  await sees(page, "Pareto front", ".chart:has(canvas)");
  await sees(page, "Reported cost", ".chart:has(canvas)");
  await sees(page, `Importance for digits${hyperparameter}${Math.round(100 * importance)}%`);
  await sees(page, "digitscostTimetermshalvingstable", "thead");
  assert.equal(await page.locator(".parallel polyline.best").count(), front.length);
});

pageTest("a drag from an axis's end chooses trials, and Back keeps them", ui.link, async (page) => {
  await page.setViewportSize({ width: 1400, height: 1700 });
  await visit(page, "tuning/1?tab=study");
  await rowsBecome(page, 25);
  await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
  const line = await page.locator(".axis", { hasText: "method" }).locator("line").boundingBox();
  await page.mouse.move(line.x, line.y - 3);
  await page.mouse.down();
  await page.mouse.move(line.x, line.y + 0.4 * line.height, { steps: 8 });
  await page.mouse.up();
  await sees(page, `${plain.length} of 40 are chosen`);
  await page.locator("tbody").getByRole("link", { name: plain[0].task, exact: true }).click();
  await sees(page, plain[0].task, "h1");
  await page.goBack();
  await sees(page, `${plain.length} of 40 are chosen`);
  await drag(page, gripOf(page, "method"), [0.5, 0.5], [0.5, 0.5]);
  await sees(page, "1–25 of 40");
});

pageTest("the keyboard chooses trials too", ui.link, async (page) => {
  await visit(page, "tuning/1?tab=study");
  const handle = page.getByRole("slider", { name: "Lowest method" });
  await handle.press("PageUp");
  await sees(page, "40 of 40 are chosen");
  await handle.press("PageUp");
  await sees(page, `${plain.length} of 40 are chosen`);
  await handle.press("Escape");
  await page.getByText("are chosen").waitFor({ state: "detached" });
});
