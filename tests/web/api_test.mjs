// What the server says of runs: lineage through every kind of block, and paging.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { test } from "node:test";
import { program, Store } from "./store.mjs";

const store = new Store();
const large = store.grow({ runs: 120, tasks: 5000, logBytes: 3e6 });
const ui = await store.serve();

const short = ({ address }) => address.split("/").slice(2).join("/");
/** For each input of the task, where it came from. */
const sourcesOf = async (address) =>
  (await ui.ask("task", { address })).inputs.map(({ sources }) => sources.map(short).join(" "));

test("lineage leads through nested and ragged foreach blocks", async () => {
  store.run("nested", "--rows", "3");
  assert.deepEqual(await sourcesOf("nested/1/start"), ["parameters/rows"]);
  assert.deepEqual(await sourcesOf("nested/1/inner.2.1"), ["start/rows", "outer.2/columns"]);
  assert.deepEqual(await sourcesOf("nested/1/join"), [
    "inner.1.0/product inner.2.0/product inner.2.1/product",
  ]);
});

test("lineage leads through the rounds of a loop", async () => {
  store.run("looping", "--rounds", "3");
  assert.deepEqual(await sourcesOf("looping/1/refine.0"), [
    "parameters/number",
    "parameters/number",
  ]);
  assert.deepEqual(await sourcesOf("looping/1/refine.2"), [
    "parameters/number",
    "refine.1/estimate",
  ]);
  assert.deepEqual(await sourcesOf("looping/1/end"), ["refine.2/estimate"]);
  const { sources } = await ui.ask("lineage", { address: "looping/1/refine.0/estimate" });
  assert.deepEqual(sources.map(short), ["parameters/number"], "a source is listed once");
});

test("lineage leads to the arm that a switch took, and past caught failures", async () => {
  store.run("switching", "--rows", "5000");
  store.run("switching", "--rows", "0");
  store.run("survivors");
  assert.deepEqual(await sourcesOf("switching/1/report"), ["sampled/model"]);
  assert.deepEqual(await sourcesOf("switching/2/report"), [""]);
  assert.deepEqual(await sourcesOf("survivors/1/join"), ["evaluate.0/score evaluate.2/score"]);
});

test("a run's results are what no other step took, also in the list of runs", async () => {
  const { runs } = await ui.ask("runs", { flow: "switching" });
  assert.deepEqual(runs[1].results.map(short), ["report/summary"]);
  assert.deepEqual((await ui.ask("run", { address: "switching/1" })).results, runs[1].results);
});

test("lineage and the study agree with `trials` on the best", async () => {
  store.run("tuning");
  const trials = JSON.parse(store.run("trials", "--sort", "score", "--json"));
  assert.deepEqual(await sourcesOf("tuning/1/best"), [
    `${trials[0].task}/parameters`,
    `${trials[0].task}/position`,
  ]);
  const study = await ui.ask("study", { address: "tuning/1", step: "trial" });
  const facts = ({ task, status, parameters }) => [task, status, parameters];
  assert.deepEqual(study.trials.map(facts), trials.map(facts));
});

test("a result that a join picked leads to its branch alone, among many", async () => {
  store.run(program("gallery"), "--rates", JSON.stringify([...Array(14).keys()]));
  const { is_picked, sources } = await ui.ask("lineage", { address: "gallery/1/join/best" });
  assert.deepEqual([is_picked, sources.map(short)], [true, ["fit.13/model"]]);
  const [models] = (await ui.ask("task", { address: "gallery/1/join" })).inputs;
  assert.deepEqual([models.sources.length, models.more], [12, 2]);
});

test("a thinned curve keeps its ends and its spike", async () => {
  const [{ x, y, points }] = (await ui.ask("curves", { address: "gallery/1/fit.1" })).curves;
  assert.ok(points === 5000 && x.length <= 2002);
  assert.deepEqual([x[0], x.at(-1), y[x.indexOf(1234)]], [0, 4999, 9]);
});

test("a run whose blobs are lost can still be looked at", async () => {
  rmSync(store.path("store/blobs"), { recursive: true });
  const best = (await ui.ask("run", { address: "gallery/1" })).results.find(
    ({ name }) => name === "best",
  );
  assert.equal(best.preview, "(damaged)");
  assert.match(await (await ui.get("/api/artifact", { address: best.address })).text(), /missing/);
});

test("runs come in pages, by filter", async () => {
  const names = async (query) =>
    (await ui.ask("runs", { flow: "fanout", ...query })).runs.map(({ run }) => run);
  const pages = await Promise.all([0, 50, 100].map((offset) => names({ offset })));
  assert.deepEqual(
    pages.map(({ length }) => length),
    [50, 50, 22],
  );
  assert.equal(new Set(pages.flat()).size, 122);
  assert.deepEqual(await names({ tag: "batch-1", status: "failed" }), [
    "fanout/122",
    "fanout/112",
    "fanout/102",
  ]);
  assert.deepEqual(await names({ where: "width=7" }), ["fanout/9"]);
});

test("tasks come in pages, in the order of their numbers", async () => {
  const page = await ui.ask("tasks", { address: large, offset: 4998 });
  assert.deepEqual(
    [page.total, page.tasks.map(({ task }) => task)],
    [5000, ["square.4998", "square.4999"]],
  );
  assert.equal((await ui.ask("tasks", { address: large, limit: 1e6 })).tasks.length, 500);
  assert.equal((await ui.ask("tasks", { address: large, status: "failed" })).total, 5);
  const { steps } = await ui.ask("run", { address: large });
  assert.deepEqual(steps.find(({ name }) => name === "square").counts, {
    failed: 5,
    succeeded: 4995,
  });
});

test("the timeline merges bars, and loses no attempt and no failure", async () => {
  const { lanes } = await ui.ask("timeline", { address: large, to: 1000 });
  assert.deepEqual(
    lanes.map(({ device, peak }) => [device, peak]),
    [
      ["0", 4],
      ["1", 4],
    ],
  );
  assert.ok(Math.abs(lanes[0].busy - 625 * 0.45) < 0.01);
  const bars = lanes.flatMap(({ rows }) => rows.flat());
  assert.ok(bars.length < 1500);
  assert.equal(
    bars.reduce((sum, { count }) => sum + count, 0),
    5000,
  );
  assert.equal(bars.filter(({ status }) => status === "failed").length, 5);

  const close = await ui.ask("timeline", { address: large, from: 10.1, to: 10.2 });
  assert.deepEqual(
    close.lanes[0].rows.map(([bar]) => bar.count),
    [1, 1, 1, 1],
  );
});

test("the windows on a log are small, and add up to it in both directions", async () => {
  const address = `${large}/square.0`;
  const whole = await (await ui.get("/download", { address, format: "log" })).text();
  const forwards = [await ui.ask("log", { address, from: 0 })];
  while (forwards[0].end < forwards[0].size)
    forwards.unshift(await ui.ask("log", { address, from: forwards[0].end }));
  const backwards = [await ui.ask("log", { address })];
  while (backwards[0].begin > 0)
    backwards.unshift(await ui.ask("log", { address, until: backwards[0].begin }));
  for (const windows of [forwards.reverse(), backwards]) {
    assert.ok(windows.map(({ text }) => text).join("") === whole);
    assert.ok(windows.every(({ text }) => text.length < 80_000 && text.endsWith("\n")));
  }
  const { hit } = await ui.ask("search", { address, find: "last line" });
  assert.equal((await ui.ask("log", { address, hit })).text, "the last line\n");
  assert.deepEqual(await ui.ask("search", { address, find: "first", after: 0 }), { hit: null });
});
