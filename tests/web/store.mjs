// Runs the real programs of the build in FLOWRUN_BUILD, on a store of their own.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

export const build = resolve(process.env.FLOWRUN_BUILD ?? ".build/cpu");
export const program = (name) => join(build, "bin", name);

/** A file beside this one. */
export const beside = (name) => join(import.meta.dirname, name);

/** Sets `window.ran` wherever it is taken for markup. */
export const markup = `</script><img src=x onerror="window.ran=1"><script>window.ran=1</script><!--'`;

/** The arguments that have tests/flows/probe.cpp run one task for each script. */
export const scripts = (...actions) => [program("probe"), "--actions", JSON.stringify(actions)];

/** The gallery flow keeps one of each. */
export const reportKinds = [
  "markdown",
  "table",
  "chart",
  "bar-chart",
  "confusion-matrix",
  "bitmap",
  "image",
];

export class Store {
  folder = mkdtempSync(join(tmpdir(), "flowrun-web-"));
  #children = [];
  #options = {
    cwd: this.folder,
    encoding: "utf8",
    maxBuffer: 1 << 28,
    timeout: 500_000,
    env: {
      ...Object.fromEntries(
        Object.entries(process.env).filter(
          ([name]) => !/^(FLOWRUN_(?!DATA)|CUDA_|CONDA_)/.test(name),
        ),
      ),
      FLOWRUN_STORE: this.path("store"),
      FLOWRUN_CONFIG: "",
      FLOWRUN_PYTHON: join(process.env.FLOWRUN_READERS ?? "/usr", "bin/python3"),
      PATH: `${beside("bin")}:${process.env.PATH}`,
      FLOWRUN_GPUS: "0,1",
      FLOWRUN_GPU_LEASES: this.path("leases"),
    },
  };

  constructor(variables = {}) {
    Object.assign(this.#options.env, variables);
    process.on("exit", () => {
      for (const child of this.#children) child.kill();
      rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
    });
  }

  path(name) {
    return join(this.folder, name);
  }

  /** Runs flowrun, and expects it to exit with `status`. */
  expect(status, ...words) {
    const finished = spawnSync(program("flowrun"), words, this.#options);
    assert.equal(finished.status, status, finished.stderr);
    return finished;
  }

  run(...words) {
    return this.expect(0, ...words).stdout;
  }

  /** Starts flowrun. It is ended with this process, and does not keep it alive. */
  start(...words) {
    const child = spawn(program("flowrun"), words, {
      ...this.#options,
      stdio: ["ignore", "pipe", "ignore"],
      timeout: 0, // Its timer would keep this process alive.
    });
    this.#children.push(child);
    child.unref();
    return child;
  }

  /** Starts `flowrun ui`. `ask` gives the server's JSON on a topic. */
  async serve(...words) {
    const child = this.start("ui", "--port", "0", ...words);
    const [link] = await once(createInterface(child.stdout), "line");
    child.stdout.unref();
    const { origin, port, searchParams } = new URL(link);
    const token = searchParams.get("token");
    const get = (path, query) =>
      fetch(`${origin}${path}?${new URLSearchParams({ ...query, token })}`, {
        headers: { connection: "close" }, // One that is kept would time out unseen during a run.
      });
    async function ask(topic, query) {
      const response = await get(`/api/${topic}`, query);
      assert.equal(response.status, 200, await response.clone().text());
      return response.json();
    }
    return { link, origin, port, token, get, ask, stop: () => child.kill() };
  }

  /** Adds many runs, and one with many tasks, whose first has a long log. Gives that run. */
  grow({ runs, tasks, logBytes }) {
    this.run("fanout", "--width", "1");
    const [run, log] = execFileSync(program("grow_store"), [runs, tasks], this.#options).split(
      "\n",
    );
    const file = openSync(log, "w");
    const lines = `${"é".repeat(20)} a line like all the others\n`.repeat(10_000);
    let written = writeSync(file, "the first line\n");
    while (written < logBytes) written += writeSync(file, lines);
    writeSync(file, "the last line\n");
    closeSync(file);
    return run;
  }
}
