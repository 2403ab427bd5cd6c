// Each kind of artifact in Chromium, and as a download.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { follow, pageTest, sees, visit } from "./browser.mjs";
import { markup, program, reportKinds, Store } from "./store.mjs";

const store = new Store();
store.run(program("gallery"), "--text", markup, "--tag", "<i>tag</i>");
const ui = await store.serve();
const exhibit = "gallery/1/exhibit";

pageTest("values are exact, and long ones are cut", ui.link, async (page) => {
  await visit(page, `${exhibit}/exact`);
  await sees(page, `${markup}: 18446744073709551615`, ".tree");
  await visit(page, `${exhibit}/many`);
  await sees(page, "498, 499 and 99,500 more]", ".tree");
});

pageTest("tensors show their shape and statistics", ui.link, async (page) => {
  await visit(page, `${exhibit}/matrix`);
  await sees(page, "Shape2 × 3Typefloat32Minimum1Maximum5Mean3Deviation1.4142NaN or infinite1");
  assert.deepEqual(await page.locator(".heat td").allTextContents(), [..."12345", "nan"]);
  await visit(page, `${exhibit}/halves`);
  await sees(page, "-25.96e-865504", ".heat");
  await visit(page, `${exhibit}/hollow`);
  await sees(page, "Shape0 × 3");
  await visit(page, `${exhibit}/graph`);
  await sees(page, `${markup}4 × 2`, ".graph");
});

pageTest("a folder leads to its files, which are never run", ui.link, async (page) => {
  await visit(page, `${exhibit}/folder`);
  await sees(page, "link → nowhere");
  await follow(page, 'deep/"page".html');
  await sees(page, markup, "pre");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    follow(page, "Download file"),
  ]);
  assert.match(download.suggestedFilename(), /page.*\.html$/);
  assert.equal(readFileSync(await download.path(), "utf8"), markup);
});

pageTest("any name can be linked to", ui.link, async (page) => {
  await sees(page, "<i>tag</i>", ".tag");
  await visit(page, exhibit);
  await follow(page, "a <b>#?%&");
  await sees(page, "a <b>#?%&", "h1");
  await sees(page, markup, ".tree");
});

pageTest("report items and logs show users' text as text", ui.link, async (page) => {
  await visit(page, exhibit);
  await sees(page, `${markup} red 100% \uFFFD`, ".log");
  for (const kind of reportKinds) await sees(page, markup, `.report-${kind}`);

  await sees(page, "Bold & good, bad, far", ".markdown p:has(strong)");
  assert.deepEqual(await page.locator(".markdown :is(li, td)").allTextContents(), [
    "one",
    "two",
    "1",
    "2",
  ]);
  assert.deepEqual(await page.locator(".markdown a").allTextContents(), ["good", "far"]);
  assert.deepEqual(await page.locator(".confusion tbody td").allTextContents(), [..."7125"]);
  const pixels = (canvas) => [...canvas.getContext("2d").getImageData(0, 0, 2, 1).data];
  assert.deepEqual(
    await page.locator(".report-bitmap canvas").evaluate(pixels),
    [255, 0, 0, 255, 0, 0, 255, 255],
  );
  await page.waitForFunction(() => document.querySelector(".report-image img").naturalWidth === 40);
});

test("downloads are what `get` gives", async () => {
  async function download(name, format) {
    const response = await ui.get("/download", { address: `${exhibit}/${name}`, format });
    assert.equal(response.headers.get("content-type"), "application/octet-stream");
    return Buffer.from(await response.arrayBuffer());
  }
  const pairs = [
    ["matrix", "npy"],
    ["matrix", "pt"],
    ["matrix", "safetensors"],
    ["exact", "json"],
    ["large", "file"],
  ];
  for (const [name, format] of pairs) {
    store.run("get", `${exhibit}/${name}`, "--format", format.replace("file", "raw"), "-o", "got");
    assert.ok((await download(name, format)).equals(readFileSync(store.path("got"))), format);
  }
  assert.match(String(await download("image", "file")), /^<svg/);
  writeFileSync(store.path("folder.tar.zst"), await download("folder", "tar.zst"));
  mkdirSync(store.path("unpacked"));
  execFileSync("cmake", ["-E", "tar", "xf", "../folder.tar.zst"], { cwd: store.path("unpacked") });
  store.run("get", `${exhibit}/folder`, "-o", "folder");
  const listing = (folder) =>
    String(
      execFileSync("sh", ["-c", "find . -printf '%p %y %.4M %l\\n' | sort; cat deep/*"], {
        cwd: store.path(folder),
      }),
    );
  assert.match(listing("folder"), /empty d.*größe 日本.sh f -rwx.*link l \S+ nowhere.*<script>/s);
  assert.equal(listing("unpacked"), listing("folder"));
  assert.equal(
    (await ui.get("/download", { address: `${exhibit}/exact`, format: "pt" })).status,
    404,
  );
});
