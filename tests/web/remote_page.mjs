// node remote_page.mjs LINK ranks|costs
//
// For tests/remote/page_test.cpp, which has started a task on another machine. That task has printed
// "early", and prints "late" and ends once there is a file `go`.

import { writeFileSync } from "node:fs";
import { follow, pageTest, sees, textsBecome, visit } from "./browser.mjs";

const [link, scene] = process.argv.slice(2);

async function followLog(page) {
  await visit(page, "actions/1/act.0");
  await sees(page, "early", ".log");
  await sees(page, "running", ".heading");
  writeFileSync("go", "");
  await sees(page, "late", ".log");
  await sees(page, "succeeded", ".heading");
}

const scenes = {
  async ranks(page) {
    await followLog(page);
    await sees(page, /Ranks2Wherelab · \S+, \S+ · GPU \d/, ".figures");
    await sees(page, "[rank 1] late 1", ".log");
    await page.getByLabel("Rank").selectOption("1");
    await textsBecome(page, ".log", ["early 1\nlate 1\n"]);
    await visit(page, "actions/1?tab=timeline");
    await sees(page, /^lab · .* · GPU \dbusy.*act\.0/, ".lane");
    await sees(page, "local · CPU", ".lane");
  },
  async costs(page) {
    await followLog(page);
    await sees(page, /Cost\$\d+\.\d\d/, ".figures");
    await visit(page, "actions/1");
    await sees(page, /\$\d+\.\d\d/, ".heading");
    await sees(page, /m6i\.large.*\$\d+\.\d\d/, ".card:has-text('Rented machines') tbody");
    await follow(page, "Tasks");
    await sees(page, /^act\.0.*aws.*\$\d+\.\d\d/, "tbody tr");
    await follow(page, "Timeline");
    await sees(page, "aws · CPU", ".lane");
  },
};

pageTest(`a remote task's live log, lanes and ${scene}`, link, scenes[scene]);
