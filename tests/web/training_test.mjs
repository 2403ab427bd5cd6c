// The first flow that users run, on real CIFAR-10.

import assert from "node:assert/strict";
import { follow, pageTest, sees, visit } from "./browser.mjs";
import { Store } from "./store.mjs";

const store = new Store({ FLOWRUN_GPUS: "" });
store.run("scale_tuning_gpu", "--train-images", "400", "--test-images", "200");
const ui = await store.serve();
const run = "scale_tuning_gpu/1";

pageTest("lineage leads from the best model back to the pictures", ui.link, async (page) => {
  await follow(page, run);
  await follow(page, "join/best_model");
  await sees(page, "Values62,006Layers5");
  await sees(page, "conv1weight6 × 3 × 5 × 5float32450", "tbody tr");
  await sees(page, /train\.\d\/modelfor 0\.0+1passed on unchanged/, ".lineage");
  await sees(page, "parameters/data", ".lineage");
  await follow(page, "start/trainloader");
  await sees(page, "Samples400Classes10");
  const captions = await page.locator(".samples figcaption").allTextContents();
  assert.deepEqual(captions.slice(0, 3), ["frog", "truck", "truck"]);

  const query = { address: `${run}/start/trainloader`, format: "safetensors" };
  const file = Buffer.from(await (await ui.get("/download", query)).arrayBuffer());
  const { inputs, labels } = JSON.parse(file.subarray(8, 8 + file.readUInt32LE()));
  assert.deepEqual([inputs.shape, labels.shape], [[400, 3, 32, 32], [400]]);
});

pageTest("the loss of a single epoch is a bar for each rate", ui.link, async (page) => {
  await visit(page, run);
  await sees(page, /^train · losstrain\.0 \(0\.01\)2\.\d+train\.1 \(0\.001\)2\.\d+$/, ".chart");
});

pageTest("the confusion matrix agrees with the accuracy", ui.link, async (page) => {
  await visit(page, `${run}/evaluate_model.1`);
  await sees(page, "airplane", ".bars");
  await sees(page, "airplane", ".confusion");
  const counts = (await page.locator(".confusion tbody td").allTextContents()).map(Number);
  const sum = (numbers) => numbers.reduce((a, b) => a + b);
  assert.equal(sum(counts), 200);
  const accuracy = JSON.parse(store.run("get", `${run}/evaluate_model.1/accuracy`));
  assert.equal(sum(counts.filter((_, i) => i % 11 === 0)) / 2, accuracy);
});
