import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, statSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { WebSocketServer } from "ws";
import { csvRow, formatTable } from "../../src/cli/format.js";
import { defineRunner } from "../../src/index.js";
import { startPool } from "../../src/pool/index.js";
import { PlayAddresses } from "../../src/testing/play-wallet/index.js";
import { COMMAND, EXAMPLE_NODE, freePort, Programs, ROOT } from "../support/processes.js";
import { makeNode, recordingLog, scratchDir, startRig } from "../support/rig.js";
import { remoteOf, startAdminRig } from "./rig.js";

function startPrograms() {
  const programs = new Programs();
  onTestFinished(() => programs.close());
  return programs;
}

test("a stranger's text stays one cell, on a terminal and in a spreadsheet", () => {
  expect(formatTable([["a\u001b[2J\n\u009b\u202e", "b"]])).toBe("a\\u001b[2J\\n\\u009b\\u202e  b");
  expect(csvRow(["=1+1", " @x", '-"a",b', "\t=1", "ok", 5])).toBe(`"'=1+1","' @x","'-""a"",b","\\u0009=1","ok",5`);
});

test("jobs, earnings and refund work on the pool of DATA_DIR", async () => {
  const { dataDir, buy, customer, NWC, bank } = await startAdminRig();
  const programs = startPrograms();
  const run = (...args: string[]) => programs.command(args, { DATA_DIR: dataDir, ...NWC });
  const addresses = await PlayAddresses.start({ bank });
  onTestFinished(() => addresses.close());
  const { id } = await buy();
  const odd = customer.request("free", [["i", "red\u001b[31m\nresult  fake"]]);
  await customer.ask(odd);

  const [list, show, cancel, earnings, csv, refund, nowhere] = await Promise.all([
    run("jobs", "list", "--json", "--runner", "paid"),
    run("jobs", "show", odd.id.slice(0, 12)),
    run("jobs", "cancel", id),
    run("earnings"),
    run("earnings", "--csv"),
    run("refund", id, "--json", "--to", addresses.addressOf("home")),
    programs.command(["jobs"]),
  ]);
  expect(JSON.parse(list.stdout).jobs).toMatchObject([{ id, state: "error", paidMsats: 21_000 }]);
  expect(show.stdout).toMatch(
    /^input +text: red\\u001b\[31m\\nresult {2}fake$[\s\S]*^told +Not today\.$[\s\S]*Z {2}failed +error/m,
  );
  expect(cancel).toMatchObject({ code: 1, stdout: "", output: expect.stringContaining("has ended already") });
  expect(earnings.stdout).toMatch(/^paid +0 +0 +21000 +0$[\s\S]*The job failed\./m);
  expect(csv.stdout.split("\n")[1]).toContain(`"owed",21000,"paid","${customer.pubkey}","${id}"`);
  // The play bank is on loopback, which the address guard does not let a refund dial.
  expect([refund.code, JSON.parse(refund.stdout)]).toMatchObject([
    1,
    [{ state: "owed", error: expect.stringContaining("public") }],
  ]);
  expect(nowhere).toMatchObject({ code: 1, output: expect.stringContaining("No pool is running") });
});

test("a backup taken while jobs run restores the pool, with its key and its open job", async () => {
  const { dataDir, customer, admin, pool, relay, behaviour, reaches } = await startAdminRig();
  const programs = startPrograms();
  behaviour.failing = false;
  const unpaid = await customer.publish(customer.request("paid"));
  await reaches(unpaid.id, "awaiting-payment");
  const folder = join(programs.dir(), "backup");
  const running = programs.spawn(COMMAND, ["backup", folder, "--json"], { DATA_DIR: dataDir });
  while (running.running && behaviour.runs < 200) await customer.ask(customer.request("free"));
  expect((await running.exited).code).toBe(0);
  const { jobs } = JSON.parse(running.stdout.join());
  for (const name of [".", ...readdirSync(folder)]) expect(statSync(join(folder, name)).mode & 0o077).toBe(0);

  const env = { DATA_DIR: dataDir, NOSTR_RELAYS: relay.url, POOL_GRPC_BINDING_PORT: "0" };
  const [again, second] = await Promise.all([
    programs.command(["backup", folder], env),
    programs.command(["pool"], env),
  ]);
  expect(again).toMatchObject({ code: 1, output: expect.stringContaining("there already") });
  expect(second.output).toContain("Another pool or agent is using");

  const saved = (await admin.jobs({ limit: 1000 })).jobs.slice(-jobs).map(({ id }) => id);
  const restored = await startRig({ env: { DATA_DIR: folder } });
  expect(restored.pool.pubkey).toBe(pool.pubkey);
  expect((await restored.pool.admin.jobs({ limit: 1000 })).jobs.map(({ id }) => id)).toEqual(saved);
  expect(await restored.pool.admin.job(unpaid.id)).toMatchObject({
    state: "awaiting-payment",
    payments: [{ state: "open" }],
  });
  await restored.join([defineRunner({ name: "free", run: () => "back" })]);
  expect((await restored.customer.ask(restored.customer.request("free"))).content).toBe("back");
});

test("commands find an embedded pool, and a sandbox that was started in the same folder", async () => {
  const { relay } = await startRig();
  const env = { DATA_DIR: scratchDir(), POOL_ADDRESS: "embedded", NOSTR_RELAYS: relay.url };
  const node = makeNode(defineRunner({ name: "a", run: () => "" }));
  await node.start({ env, log: recordingLog().log });
  expect(await (await remoteOf(env)).admin.nodes()).toMatchObject([{ connected: true }]);
  await node.stop();
  expect(existsSync(join(env.DATA_DIR, "admin.json"))).toBe(false);

  const programs = startPrograms();
  const cwd = programs.dir();
  const sandbox = programs.spawn(COMMAND, ["sandbox", join(ROOT, EXAMPLE_NODE), "--json"], {}, cwd);
  await sandbox.line('"result"');
  await expect.poll(async () => (await programs.command(["jobs"], {}, cwd)).stdout).toMatch(/Z +result/);
  await sandbox.end("SIGINT");
});

test("a command trusts the certificate in its pool's admin.json, whoever signed it", async () => {
  const { relay } = await startRig();
  const dir = scratchDir();
  for (const rest of ["/CN=ca -keyout ca.key -out ca.crt", "/CN=pool -keyout key -out crt -CA ca.crt -CAkey ca.key"]) {
    const command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj ${rest}`;
    execFileSync("openssl", command.split(" "), { cwd: dir, stdio: "pipe" });
  }
  const tls = { POOL_GRPC_SERVER_CRT: join(dir, "crt"), POOL_GRPC_SERVER_KEY: join(dir, "key") };
  const env = { DATA_DIR: dir, NOSTR_RELAYS: relay.url, POOL_GRPC_BINDING_PORT: "0", ...tls };
  const pool = await startPool({ env, log: recordingLog().log });
  onTestFinished(pool.close);
  expect((await (await remoteOf({ DATA_DIR: dir })).admin.status()).pubkey).toBe(pool.pubkey);
});

/** A relay with no events, strict limits, and a clock that is an hour ahead. */
async function startStrictRelay() {
  const server = createServer((_, response) => {
    response.setHeader("date", new Date(Date.now() + 3_600_000).toUTCString());
    response.end(JSON.stringify({ limitation: { max_content_length: 8196, min_pow_difficulty: 20 } }));
  });
  new WebSocketServer({ server }).on("connection", (socket) =>
    socket.on("message", (data) => socket.send(JSON.stringify(["EOSE", JSON.parse(String(data))[1]]))),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `ws://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test("doctor passes a sound set-up, and says how to fix a broken one", async () => {
  const { dataDir, relay, pool, NWC } = await startAdminRig();
  const programs = startPrograms();
  const closed = String(await freePort());
  const relays = `${await startStrictRelay()},ws://127.0.0.1:${closed}`;
  const [sound, broken] = await Promise.all([
    programs.command(["doctor", "--json"], {
      DATA_DIR: dataDir,
      NOSTR_RELAYS: relay.url,
      POOL_PORT: String(pool.port),
      ...NWC,
    }),
    programs.command(["doctor"], { NOSTR_RELAYS: relays, POOL_PORT: closed, NODE_TPS: "fast", NWC: "hunter2" }),
  ]);
  const findings: { subject: string; level: string }[] = JSON.parse(sound.stdout);
  expect([sound.code, findings.filter(({ level, subject }) => level !== "ok" && subject !== "signatures")]).toEqual([
    0,
    [],
  ]);
  expect(new Set(findings.map(({ subject }) => subject)).size).toBe(6);
  expect(broken.code).toBe(1);
  expect(broken.output).not.toContain("hunter2");
  for (const line of [
    /^fail +settings +NODE_TPS is "fast"/m,
    /^warn +relays .*8196 bytes\. Add a relay/m,
    /^fail +relays .*proof of work/m,
    /^fail +relays .*cannot be read/m,
    /^fail +pool .*does not answer/m,
    /^fail +wallet .*Copy the whole connection URL/m,
    /^warn +clock +It is 3\d{3} s behind/m,
  ])
    expect(broken.stdout).toMatch(line);
});
