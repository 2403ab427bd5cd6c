// Finding one's way in Chromium.

import assert from "node:assert/strict";
import { copyFileSync, readdirSync, writeFileSync } from "node:fs";
import {
  becomes,
  drag,
  enter,
  follow,
  pageTest,
  press,
  rowsBecome,
  sees,
  textsBecome,
  visit,
} from "./browser.mjs";
import { markup, program, Store, scripts } from "./store.mjs";

const store = new Store();
const large = store.grow({ runs: 60, tasks: 2000, logBytes: 0 });
store.run(program("gallery"), "--rates", "[0.1,0.2]", "--tag", "first");
store.run(program("gallery"), "--rates", "[0.3]");
const ui = await store.serve();
const edited = new Store();
copyFileSync(program("restarts1"), edited.path("flow"));
edited.run("./flow");
copyFileSync(program("restarts100"), edited.path("flow"));
edited.run("resume", "--reuse", "train");
const editedUi = await edited.serve();
const slow = new Store();
slow.expect(
  1,
  ...scripts("true", "sleep 2", "test -e tried && sleep 1 || { touch tried; false; }"),
  "--keep-going",
);
slow.run("resume");
const slowUi = await slow.serve();
const named = new Store();
named.expect(1, "exec", "--name", "fine_tune_resnet50_on_imagenet_with_mixup", "--", "false");
named.expect(1, "resume");
const namedUi = await named.serve();
const live = new Store();
const liveUi = await live.serve();
const empty = new Store();
const emptyUi = await empty.serve();

pageTest("what was kept from older code is marked", editedUi.link, async (page) => {
  await follow(page, "restarts/2");
  await sees(page, "From older code, or made from it: train, sum");
  await follow(page, "Tasks");
  await sees(page, "older code", "tbody");
});

pageTest("runs are paged and filtered, and the link keeps the filter", ui.link, async (page) => {
  await press(page, "Next");
  await rowsBecome(page, 14);
  await page.getByLabel("Flow").selectOption("fanout");
  await sees(page, "fanout", "h1");
  await page.getByLabel("Status").selectOption("failed");
  await rowsBecome(page, 7);
  await enter(page, "Conditions", "width>10 width<30");
  await rowsBecome(page, 1);
  assert.ok(!page.url().includes(ui.token));
  await page.reload();
  await sees(page, "fanout/22", "tbody");
  await enter(page, "Tag", "first");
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

pageTest(
  "Back returns to the selection and to where the list was scrolled",
  ui.link,
  async (page) => {
    await page.getByLabel("Select fanout/20").check();
    await page.getByLabel("Select fanout/21").check();
    const scrolled = await page.evaluate(() => scrollY);
    assert.ok(scrolled > 500);
    await follow(page, "fanout/21");
    await sees(page, "fanout/21", "h1");
    await page.goBack();
    await sees(page, "Compare 2", "button");
    await becomes(() => page.evaluate(() => scrollY), scrolled);
  },
);

pageTest("a new run moves neither the focus nor a link to the latest", ui.link, async (page) => {
  store.run("looping");
  await visit(page, "looping");
  await page.getByRole("link", { name: "looping/1" }).focus();
  store.run("looping");
  await sees(page, "looping/2", "tbody");
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "looping/1");

  const pinned = {
    "looping/latest?tab=tasks": "looping/2?tab=tasks",
    "looping/latest/end": "looping/2/end",
    "looping/latest/refine.0/estimate": "looping/2/refine.0/estimate",
    "?compare=looping/1&compare=looping/latest": "?compare=looping%2F1&compare=looping%2F2",
  };
  for (const [given, kept] of Object.entries(pinned)) {
    await visit(page, given);
    await becomes(() => page.evaluate(() => location.hash), `#/${kept}`);
  }
});

pageTest("a link to a run that has not started yet comes true", ui.link, async (page) => {
  await visit(page, "nested/1");
  await sees(page, "Not in this store", "h1");
  store.run("nested");
  await sees(page, "nested/1", "h1");
});

pageTest("a running task shows its share, rate and time left", liveUi.link, async (page) => {
  live.start(...scripts("progress"));
  for (const place of ["actions/1", "actions/1?tab=tasks", "actions/1/act.0"]) {
    await visit(page, "?schedules=all");
    await sees(page, "No schedules");
    await visit(page, place);
    await sees(page, /^\d+% \d+\/100000 batches, [\d.]+\/s, .* left$/, ".progress");
  }
  writeFileSync(live.path("go"), "");
  await sees(page, "succeeded", ".heading");
  assert.equal(await page.locator(".progress").count(), 0);
  await becomes(() => readdirSync(live.path("store/scratch")), []);
});

pageTest("the slowest tasks come first, also if they were reused", slowUi.link, async (page) => {
  await visit(page, "actions/1");
  await sees(page, "It was resumed as actions/2 succeeded");
  await visit(page, "actions/2?tab=tasks&step=act&order=slowest");
  await textsBecome(page, "td.task a", ["act.1", "act.2", "act.0"]);
  await sees(page, /^act\.1.*reused from actions\/12\.\ds/, "tbody tr");
});

pageTest("a run of a command leads to its outputs, even if it failed", ui.link, async (page) => {
  store.expect(
    3,
    "exec",
    "--output",
    "model.txt",
    "--",
    "sh",
    "-c",
    "echo weights >model.txt; exit 3",
  );
  await visit(page, "exec/1");
  await follow(page, "command/model.txt");
  await sees(page, "weights", "pre");
});

pageTest("a narrow window has short rows, and nothing beside it", ui.link, async (page) => {
  await page.setViewportSize({ width: 800, height: 900 });
  await visit(page, "gallery/1?tab=tasks");
  await rowsBecome(page, 4);
  for (const row of await page.locator("tbody tr").all()) {
    const { x, width, height } = await row.boundingBox();
    assert.ok(
      height < 110 && x + width <= 800,
      `${await row.textContent()}: ${width} by ${height}`,
    );
  }
});

pageTest("a long name leaves room for a run's parameters", namedUi.link, async (page) => {
  await page.setViewportSize({ width: 800, height: 900 });
  await sees(page, "resumed as run 2");
  const { x, width } = await page.locator("td.clipped").first().boundingBox();
  assert.ok(x + width <= 800, `they end at ${x + width}`);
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
  const turnsDark = (isDark) =>
    page.waitForFunction(
      (dark) => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 === dark,
      isDark,
    );
  await turnsDark(false);
  await page.emulateMedia({ colorScheme: "dark" });
  await turnsDark(true);
  await press(page, "Theme");
  await page.reload();
  await sees(page, "Runs", "h1");
  await turnsDark(false);
});
