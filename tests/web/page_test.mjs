// Finding one's way in Chromium.

import assert from "node:assert/strict";
import { copyFileSync, writeFileSync } from "node:fs";
import { follow, pageTest, press, sees, visit } from "./browser.mjs";
import { markup, program, Store, scripts } from "./store.mjs";

const store = new Store();
const large = store.grow({ runs: 60, tasks: 2000, logBytes: 1e6 });
store.run("tuning", "--max-workers", "1");
store.run("pareto", "--max-workers", "1");
store.run(program("gallery"), "--rates", "[0.1,0.2]", "--tag", "first");
store.run(program("gallery"), "--rates", "[0.3]");
const ui = await store.serve();
const edited = new Store();
copyFileSync(program("restarts1"), edited.path("flow"));
edited.run("./flow");
copyFileSync(program("restarts100"), edited.path("flow"));
edited.run("resume", "--reuse", "train");
const editedUi = await edited.serve();
const empty = new Store();
const emptyUi = await empty.serve();

const rowsBecome = (page, count) =>
  page.waitForFunction((n) => document.querySelectorAll("main tbody tr").length === n, count);

async function drag(page, locator, [fromX, fromY], [toX, toY]) {
  await locator.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await locator.boundingBox();
  await page.mouse.move(x + fromX * width, y + fromY * height);
  await page.mouse.down();
  await page.mouse.move(x + toX * width, y + toY * height, { steps: 4 });
  await page.mouse.up();
}

pageTest("what was kept from older code is marked", editedUi.link, async (page) => {
  await follow(page, "restarts/2");
  await sees(page, "From older code, or made from it: train, sum");
  await follow(page, "Tasks");
  await sees(page, "older code", "tbody");
});

pageTest("runs are paged and filtered, and the link keeps the filter", ui.link, async (page) => {
  await press(page, "Next");
  await rowsBecome(page, 16);
  await page.getByLabel("Flow").selectOption("fanout");
  await sees(page, "fanout", "h1");
  await page.getByLabel("Status").selectOption("failed");
  await rowsBecome(page, 7);
  await page.getByLabel("Parameters").fill("width>10 width<30");
  await page.keyboard.press("Enter");
  await rowsBecome(page, 1);
  assert.ok(!page.url().includes(ui.token));
  await page.reload();
  await sees(page, "fanout/22", "tbody");
  await page.getByLabel("Tag").fill("first");
  await page.keyboard.press("Enter");
  await sees(page, "No run matches these filters");
});

pageTest(
  "an empty store shows a run as it happens, and then that the server is gone",
  emptyUi.link,
  async (page) => {
    await sees(page, "No runs yet");
    const gated =
      "echo early; until test -e go; do sleep 0.05; done; echo late; until test -e end; do sleep 0.05; done";
    empty.start(...scripts("true", gated));
    await follow(page, "actions/1");
    await sees(page, "1 running, 1 succeeded", ".graph");
    await follow(page, "act");
    await follow(page, "act.1");
    await sees(page, "early", ".log");
    writeFileSync(empty.path("go"), "");
    await sees(page, "early late", ".log");
    await sees(page, "running", ".heading");
    writeFileSync(empty.path("end"), "");
    await sees(page, "succeeded", ".heading");
    await follow(page, "Runs");
    await sees(page, /actions\/1.*succeeded/, "tbody");
    emptyUi.stop();
    await sees(page, "The server does not answer", "[role=alert]");
    await sees(page, "actions/1", "tbody");
  },
);

pageTest("a failure shows its cause, and each attempt its log", ui.link, async (page) => {
  writeFileSync(store.path("markup"), markup);
  const script = "test -e tried && cat markup || echo first try; touch tried; exit 3";
  store.expect(1, ...scripts(script), "--with", "retries=1", "--with", "backoff=0");
  await visit(page, "actions/latest");
  await sees(page, `exited with status 3 ${markup}`, ".failure");
  await sees(page, "flowrun resume actions/1");
  await follow(page, "act.0");
  await sees(page, "Peak memory");
  await page.getByLabel("Attempt", { exact: true }).selectOption("1");
  await sees(page, /^first try/, ".log");
  await visit(page, "actions/1/atc.0");
  await sees(page, "did you mean act.0", "[role=alert]");
  await follow(page, "Up to actions/1");
  await sees(page, "actions/1", "h1");
});

pageTest("numbers stand out among the results, and in the list of runs", ui.link, async (page) => {
  store.run("fanout", "--width", "4", "--tag", "small");
  const total = JSON.parse(store.run("get", "fanout/latest/join/total"));
  await visit(page, "?tag=small");
  await sees(page, `total ${total}width 4`, "tbody tr");
  await visit(page, "fanout/latest");
  await sees(page, `join/total${total}`, ".scores");
});

pageTest("a wide run is folded, and its timeline zooms", ui.link, async (page) => {
  await visit(page, large);
  await sees(page, "2/2,000 failed", ".graph");
  assert.equal(await page.locator(".graph .step").count(), 3);
  await follow(page, "Tasks");
  await press(page, "Last");
  await sees(page, "1,951–2,000 of 2,000");
  await follow(page, "Timeline");
  await sees(page, "local · GPU 1busy 90%, up to 4 at once", ".lane");
  await drag(page, page.locator(".timeline .row").first(), [0.5, 0.5], [0.52, 0.5]);
  await page
    .locator(".bar", { hasText: /^square\.10\d\d$/ })
    .first()
    .click();
  await sees(page, /^square\.10\d\d$/, "h1");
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

pageTest("branches and runs stand side by side", ui.link, async (page) => {
  for (const run of ["gallery/1", "gallery/2"]) await page.getByLabel(`Select ${run}`).check();
  await press(page, "Compare 2");
  await sees(page, "gallery/1/fit.0 (0.1)gallery/1/fit.1 (0.2)gallery/2/fit.0 (0.3)", ".legend");
  await page.getByLabel("Only differences").check();
  await page.locator("th", { hasText: "seed" }).waitFor({ state: "detached" });
  assert.deepEqual(await page.locator(".comparison [scope=row]").allTextContents(), [
    "join/best",
    "rates",
    "tags",
  ]);

  await visit(page, "gallery/1?tab=branches");
  await sees(page, "fit.0 (0.1)fit.1 (0.2)", ".legend");
  await rowsBecome(page, 2);
  const { height } = await page.locator(".u-over").boundingBox();
  await page.locator(".u-over").hover({ position: { x: 300, y: height - 5 } });
  await sees(page, /^fit\.\d \(0\.\d\): [\d.]+ at \d+$/, ".chart output");
});

pageTest("a study shows its history, curves and coordinates", ui.link, async (page) => {
  const trials = JSON.parse(store.run("trials", "tuning", "--sort", "score", "--json"));
  const pruned = trials.filter(({ status }) => status === "pruned").length;
  await visit(page, "tuning/1?tab=study");
  await sees(page, `Best trial${trials[0].task}Finished${40 - pruned}Pruned${pruned}`);
  await sees(page, "Reported score", ".chart:has(canvas)");
  assert.equal(await page.locator(".parallel polyline.pruned").count(), pruned);

  await drag(
    page,
    page.locator(".axis", { hasText: "method" }).locator(".grip"),
    [0.5, 0.1],
    [0.5, 0.4],
  );
  const plain = trials.filter(({ parameters }) => parameters.method === "plain").length;
  await sees(page, `Trials, best first${plain} of 40`);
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

pageTest("the keyboard is enough", ui.link, async (page) => {
  await visit(page, "gallery");
  await rowsBecome(page, 2);
  await page.keyboard.type("jjkj\n");
  await sees(page, "gallery/1", "h1");
  await page.keyboard.press("]");
  await sees(page, "Tasks", ".tabs [aria-current]");
  await page.keyboard.press("u");
  await sees(page, /^gallery$/, "h1");
  await page.keyboard.press("?");
  assert.ok(await page.getByRole("dialog").isVisible());
});

pageTest("the theme is the system's until it is changed", ui.link, async (page) => {
  const becomes = (isDark) =>
    page.waitForFunction(
      (dark) => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 === dark,
      isDark,
    );
  await becomes(false);
  await page.emulateMedia({ colorScheme: "dark" });
  await becomes(true);
  await press(page, "Theme");
  await page.reload();
  await sees(page, "Runs", "h1");
  await becomes(false);
});
