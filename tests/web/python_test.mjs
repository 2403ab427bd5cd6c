// Python's values, a run's code, and schedules.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { follow, pageTest, sees, textsBecome, visit } from "./browser.mjs";
import { beside, markup, Store, scripts } from "./store.mjs";

const store = new Store();
store.run(beside("frames.py"), "--text", markup);
const source = readFileSync(beside("curves.py"), "utf8");
writeFileSync(store.path("mine.py"), source);
store.run("mine.py:curves");
writeFileSync(store.path("mine.py"), source.replace("[0, 4e8]", "[0, 5e8]"));
store.run("resume");
store.run(
  "schedule",
  "add",
  "fanout",
  "--cron",
  "0 3 * * *",
  "--timezone",
  "UTC",
  "--as",
  "nightly",
);
store.run("schedule", "start", "nightly");
writeFileSync(
  store.path("steps.py"),
  `from metaflow import FlowSpec, step
class Steps(FlowSpec):
    @step
    def start(self):
        self.rate = 0.5
        self.next(self.end)
    @step
    def end(self):
        pass
`,
);
store.run("steps.py", "run");
store.expect(1, ...scripts("test -e tried || { touch tried; false; }"));
store.run("resume");
const ui = await store.serve();

pageTest("a data frame shows its first rows, with its index and types", ui.link, async (page) => {
  await visit(page, "frames/1/make/scores");
  await textsBecome(page, "tbody tr:nth-child(2) td", ["row 1", "1234567891", markup, "nan"]);
  await sees(page, "idint64", "th");
  await sees(page, "Showing 20 of 100 rows.");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    follow(page, "Download parquet"),
  ]);
  assert.equal(download.suggestedFilename(), "scores.parquet");
  store.run("get", "frames/1/make/scores", "-o", "got");
  assert.ok(readFileSync(await download.path()).equals(readFileSync(store.path("got"))));
  await visit(page, "frames/1/make/table");
  await textsBecome(page, "tbody td", ["1.5", "None"]);
});

pageTest("other objects say what they are, and how to load them", ui.link, async (page) => {
  await visit(page, "frames/1/make/counts");
  await sees(page, "Counter({'a': 2, 'b': 1})A pickled Python object.");
  await sees(page, 'flowrun.Store().get("frames/1/make/counts")');
  await visit(page, "frames/1/make/settings");
  await sees(page, "rate: 0.1", ".tree");
});

pageTest("a Metaflow step shows what it has in `self`", ui.link, async (page) => {
  await visit(page, "Steps/1/end");
  await textsBecome(page, ".columns .card", ["From earlier stepsNameValuerate0.5"]);
});

pageTest("a run shows its code, and what had changed in it", ui.link, async (page) => {
  await visit(page, "curves/2?tab=code");
  await sees(page, "Changes since curves/1");
  await textsBecome(page, ".card:has(.diff) tbody tr", ["step joinchanged", "mine.pychanged"]);
  await sees(page, "4e8", ".removed");
  await sees(page, "5e8", ".added");
  await visit(page, "curves/1?tab=code");
  await sees(page, "4e8", ".source");
  assert.equal(store.run("get", "curves/1/code/mine.py"), source);
  await visit(page, "actions/2?tab=code");
  await sees(page, "The code is the same"); // Though its last step had not run before.
});

pageTest("a schedule leads to its runs, and they lead back", ui.link, async (page) => {
  await follow(page, "Schedules");
  await sees(page, "When0 3 * * * in UTCNext");
  await sees(page, "succeededfanout/1", "tbody");
  await follow(page, "fanout/1");
  await follow(page, "nightly");
  await sees(page, "Schedules", "h1");
});
