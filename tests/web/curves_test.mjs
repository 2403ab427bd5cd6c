// Comparing runs by their curves and numbers.

import assert from "node:assert/strict";
import {
  becomes,
  drag,
  enter,
  follow,
  pageTest,
  press,
  sees,
  textsBecome,
  visit,
} from "./browser.mjs";
import { beside, Store } from "./store.mjs";

const store = new Store();
const flow = `${beside("curves.py")}:curves`;
store.run(flow, "--learning-rates", "0.09,0.5,5,6");
store.run("resume", "--learning-rates", "0.09,0.06");
store.run(flow, "--learning-rates", JSON.stringify(Array.from({ length: 13 }, (_, i) => i + 10)));
store.run(`${beside("curves.py")}:grid`);
const ui = await store.serve();
const allThree = "?compare=curves/1&compare=curves/2&compare=curves/3";

const chart = (page) => page.locator(".chart > [role=img]");
const spans = (page, range) =>
  becomes(() => chart(page).getAttribute("aria-label"), `train · loss, from ${range}`);

pageTest(
  "the legend hides and isolates, the axis follows, and the link remembers",
  ui.link,
  async (page) => {
    await visit(page, "curves/1");
    await spans(page, "0.10526 to 10000000000");
    await page.getByRole("switch", { name: "train.2 (5)" }).click();
    await spans(page, "0.10526 to 1.8349");
    await press(page, "Only train.1 (0.5)");
    await spans(page, "0.33333 to 1.3333");
    await drag(page, page.locator(".u-over"), [0.2, 0.5], [0.6, 0.5]);
    await sees(page, "zoom out", "button");
    await page.reload();
    await spans(page, "0.33333 to 1.3333");
    await press(page, "zoom out");
    await press(page, "Show all");
    await sees(page, "Far above the rest: train.2 (5).");
    await press(page, "Hide");
    await spans(page, "0.10526 to 1.8349");
  },
);

pageTest("no two curves look alike, and twins and NaN are named", ui.link, async (page) => {
  for (const [place, count] of [
    ["curves/3", 12],
    [allThree, 18],
  ]) {
    await visit(page, place);
    await becomes(() => page.locator(".legend svg").count(), count);
    const styles = await page
      .locator(".legend svg")
      .evaluateAll((all) => all.map((each) => each.outerHTML));
    assert.equal(new Set(styles).size, count);
  }
  await sees(page, "The same curve: curves/1/train.0 (0.09), curves/2/train.0 (0.09).");
  await sees(page, "NaN or infinite, and so not drawn: curves/1/train.3 (6), first at 4.");
});

pageTest("cuts say so", ui.link, async (page) => {
  await visit(page, allThree);
  await sees(page, "Showing 12 of 13 tasks of train in curves/3.");
  await visit(page, "grid/1?tab=branches");
  await sees(page, "Showing 8 of 10 tasks of train in branch 1.");
  await visit(page, "curves/1/join/long");
  await sees(page, "Showing 1,000 of 1,001 rows. The download has all of it.");
});

pageTest("numbers in a table differ, and whole ones are in full", ui.link, async (page) => {
  await visit(page, "curves/1/join/ids");
  await textsBecome(page, "tbody td", [
    "1234567891",
    "0.99991",
    "1234567892",
    "0.99994",
    "1152921504606846977",
    "0.5",
  ]);
});

pageTest("the labels of an axis differ, and fit on the canvas", ui.link, async (page) => {
  await page.evaluate(() => {
    const { fillText } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
      const { actualBoundingBoxLeft: left, actualBoundingBoxRight: right } = this.measureText(text);
      this.canvas.labels ??= {};
      this.canvas.labels[`${x} ${y}`] = {
        text,
        x,
        y,
        fits: x >= left && x + right <= this.canvas.width,
      };
      fillText.call(this, text, x, y);
    };
  });
  for (const [name, expected] of [
    ["large", "400000000"],
    ["close", "0.99994"],
  ]) {
    await visit(page, `curves/1/join/${name}`);
    await sees(page, name, "h1");
    await page.waitForFunction(() => document.querySelector("canvas")?.labels);
    const labels = await page.locator("canvas").evaluate((canvas) => Object.values(canvas.labels));
    const up = labels.filter(({ x }) => x === labels.find(({ text }) => text === expected).x);
    assert.ok(up.length > 2 && new Set(up.map(({ text }) => text)).size === up.length);
    assert.deepEqual(
      labels.filter(({ fits }) => !fits),
      [],
    );
  }
});

pageTest("runs are sorted and filtered by a result, as `runs` does it", ui.link, async (page) => {
  const listed = (...words) =>
    JSON.parse(store.run("runs", "curves", ...words, "--json")).map(({ run }) => run);
  const shows = (runs) => textsBecome(page, "td.strong a", runs);
  await visit(page, "curves");
  await textsBecome(page, "td.scored code", ["0.99", "0.99994", "0.99991"]);
  await page.getByLabel("Order").selectOption({ label: "Highest join/best_score" });
  await shows(["curves/2", "curves/1", "curves/3"]);
  await enter(page, "Conditions", "join/best_score > 0.999");
  await shows(["curves/2", "curves/1"]);
  assert.deepEqual(listed("-p", "join/best_score>0.999", "--reverse"), ["curves/1", "curves/2"]);
  await enter(page, "Conditions", "learning-rates=[0.09, 0.06] 'join/best_score<1'");
  await shows(["curves/2"]);
});

pageTest("the best model says which rate made it", ui.link, async (page) => {
  await visit(page, "curves/2");
  await sees(page, "from train.1 (0.06)", "tbody");
  await follow(page, "join/best_model");
  await sees(page, "train.1/modelfor 0.06passed on unchanged", ".lineage");
});
