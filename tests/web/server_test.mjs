// Who is let in, and to what.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { test } from "node:test";
import { Store, scripts } from "./store.mjs";

const store = new Store();
store.run(...scripts("echo hello"));
const ui = await store.serve();

/** Unlike `fetch`, it sends any Host header and any path as they are. */
async function raw(path, headers = {}, method = "GET") {
  const sent = request({ host: "127.0.0.1", port: ui.port, path, headers, method }).end();
  const [response] = await once(sent, "response");
  return Object.assign(response, { text: (await response.toArray()).join("") });
}
const status = async (...how) => (await raw(...how)).statusCode;

test("all but the empty page needs the token", async () => {
  const paths = ["/api/runs", "/download?address=actions/1/act.0&format=log", "/other"];
  for (const path of paths) {
    assert.equal(await status(path), 401);
    assert.equal(await status(path, { cookie: `flowrun-${ui.port}=${ui.token}` }), 401);
  }
  for (const wrong of ["", ui.token.slice(0, -1), `${ui.token}0`])
    assert.equal(await status(`/api/runs?token=${wrong}`), 401);
  assert.equal(await status(`/api/runs?token=${ui.token}`), 200);
  assert.notEqual((await store.serve()).token, ui.token);
});

test("the page holds no token, and no cookie takes one to other ports", async () => {
  const page = await raw(`/?token=${ui.token}`);
  assert.equal(page.statusCode, 200);
  assert.equal(page.headers["set-cookie"], undefined);
  assert.equal(page.headers["referrer-policy"], "no-referrer");
  assert.match(page.text, /default-src 'none'; script-src 'nonce-\w{32}';/);
  assert.ok(!page.text.includes(ui.token));
});

test("only loopback names are served, at any port of a tunnel", async () => {
  const as = (host) => status(`/api/runs?token=${ui.token}`, { host });
  for (const host of ["localhost:9", "127.0.0.1", "[::1]:8321"]) assert.equal(await as(host), 200);
  for (const host of ["example.com", "localhost.example.com:80", "127.0.0.1:80.example.com"])
    assert.equal(await as(host), 403);
});

test("it listens on 127.0.0.1 alone", () => {
  const port = Number(ui.port).toString(16).toUpperCase().padStart(4, "0");
  const listening = new RegExp(`(\\w+):${port} 0+:0000 0A`, "g");
  const sockets = readFileSync("/proc/net/tcp", "utf8").matchAll(listening);
  assert.deepEqual(
    [...sockets].map(([, address]) => address),
    ["0100007F"],
  );
});

test("it is read-only", async () => {
  for (const method of ["POST", "PUT", "PATCH", "DELETE"])
    assert.equal(await status(`/api/runs?token=${ui.token}`, {}, method), 405);
  const empty = new Store();
  assert.deepEqual((await (await empty.serve()).ask("runs")).runs, []);
  assert.ok(!existsSync(empty.path("store")));
});

test("it serves no file outside the store", async () => {
  writeFileSync(store.path("secret"), "not for the page");
  for (const path of ["/../secret", "/api/..%2f..%2fsecret", "/catalog.sqlite"])
    assert.equal(await status(`${path}?token=${ui.token}`), 404);
  const address = "actions/1/act.0";
  assert.equal((await ui.get("/api/log", { address, attempt: "../../../secret" })).status, 404);

  assert.equal((await ui.ask("log", { address })).text, "hello\n");
  const name = readdirSync(store.path("store/logs/1")).find((each) => each.endsWith(".1.log"));
  rmSync(store.path(`store/logs/1/${name}`));
  symlinkSync(store.path("secret"), store.path(`store/logs/1/${name}`));
  assert.equal((await ui.ask("log", { address })).text, "");
  assert.equal((await ui.get("/download", { address, format: "log" })).status, 404);
});

test("bad questions get answers that name the cause", async () => {
  const address = "actions/1";
  const cases = [
    ["run", { address: "actoins/1" }, /did you mean actions/],
    ["run", { address: "actions/1' OR '1'='1" }, /there is no run/],
    ["runs", { status: "fine" }, /fine/],
    ["tasks", { address, offset: "-1" }, /'-1' is no valid offset/],
    ["tasks", { address, step: "atc" }, /no step 'atc'/],
    ["branches", { address, scope: "99" }, /no such block/],
    ["timeline", { address, from: "nan" }, /must end after it begins/],
    ["artifact", { address: `${address}/join`, input: "2" }, /join has 2 inputs/],
    ["artifact", { address: `${address}/join/results`, parts: '["/7"]' }, /holds no other at/],
    ["artifact", { address: `${address}/join/results`, parts: "[1]" }, /holds no other at/],
  ];
  for (const [topic, query, complaint] of cases) {
    const response = await ui.get(`/api/${topic}`, query);
    assert.match(await response.text(), complaint);
    assert.equal(response.status, 404);
  }
});

test("the command checks its arguments", async () => {
  assert.match(store.expect(1, "ui", "--port", ui.port).stderr, /cannot listen on .*in use/);
  assert.match(store.expect(2, "ui", "--port", "70000").stderr, /at most 65535/);
  assert.match(store.expect(2, "ui", "actions/2").stderr, /no run actions\/2/);
  assert.match(store.expect(2, "ui", "actions/1/jion").stderr, /did you mean join/);
  assert.match((await store.serve("actions/1/join")).link, /#\/actions\/1\/join$/);
});
