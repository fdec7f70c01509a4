import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DAY, HOUR, MINUTE, systemClock } from "../../src/base/clock.js";
import { gatedRunner, shopWith } from "../client/shop.js";
import { testPrograms } from "../e2e/stack.js";
import { MockModel } from "../support/mock-model.js";
import { COMMAND, ROOT } from "../support/processes.js";
import { openScene, until } from "./rig.js";

test("an agent from a file is killed after an approved payment, and gives the result after a restart", {
  timeout: 180_000,
}, async () => {
  const { runner, open, started } = gatedRunner({ price: 3000, meta: { tags: ["tool"] } });
  const network = await shopWith(runner);
  const provider = network.pool.pubkey;
  const model = await MockModel.start(
    { calls: [{ name: `gated_${provider.slice(0, 16)}`, input: { text: "tea" } }] },
    "I have asked you.",
    ({ messages }) => `It says ${/"result":"(\w+)"/.exec(messages.at(-1).content)?.[1]}`,
  );
  const programs = testPrograms();
  const cwd = programs.dir();
  const file = `{ name: "Buyer", budget: 10000, tools: [{ provider: "${provider}", approve: true }], // Comment\n}`;
  writeFileSync(join(cwd, "agent.json5"), file);
  const env = { ...model.env, NOSTR_RELAYS: network.relay.url, NWC: network.nwc("customer") };
  const spawn = (...args) => programs.spawn(COMMAND, ["agent", ...args], env, cwd);
  const json = async (name) => JSON.parse((await programs.command(["agent", name, "--json"], env, cwd)).stdout);

  const first = spawn("run");
  await first.line("The agent is running");
  const chat = spawn("chat");
  chat.child.stdin.write("Buy some tea\n");
  await chat.line("It costs up to 3 sats.");
  await chat.line("I have asked you.");
  const status = await json("status");
  expect(status).toMatchObject({ running: true, left: 10_000, waiting: [{ price: 3000 }] });

  const approve = spawn("approve", status.waiting[0].id);
  await until(() => started).toEqual(["tea"]);
  await first.end("SIGKILL");
  open();
  const second = spawn("run");
  await chat.line("It says TEA");
  expect([await approve.exited, approve.stdout.at(-1)]).toMatchObject([{ code: 0 }, "It says TEA"]);
  expect(await json("log")).toContainEqual(expect.objectContaining({ status: "done", result: "TEA", msats: 3000 }));
  expect(await second.end("SIGTERM")).toEqual({ code: 0, signal: null });
  expect(await json("status")).toMatchObject({ running: false, spent: 3000, left: 7000, waiting: [] });
  expect([network.bank.balance("provider"), started]).toEqual([3000, ["tea"]]);
});

test("status leaves out an approval that has expired, and log shows it as refused", async () => {
  const [{ open, self }, programs] = [await openScene(), testPrograms()];
  const env = { DATA_DIR: programs.dir(), AGENT_SECRET_KEY: Buffer.from(self.secretKey).toString("hex") };
  let age = DAY + MINUTE;
  const runtime = await open({ env, clock: { ...systemClock, now: () => Date.now() - age } });
  runtime.declare({ type: "wipe", risk: "dangerous" });
  await runtime.perform("wipe");
  age = DAY - HOUR;
  const { id } = await runtime.perform("wipe");
  await runtime.disconnect();
  const json = async (name) => JSON.parse((await programs.command(["agent", name, "--json"], env)).stdout);
  expect((await json("status")).waiting).toMatchObject([{ id }]);
  expect(await json("log")).toMatchObject([{ status: "waiting" }, { status: "refused" }]);
});

test("new --agent writes a project whose test passes", { timeout: 120_000 }, async () => {
  const programs = testPrograms();
  const cwd = programs.dir();
  expect(await programs.command(["new", "helper", "--agent"], {}, cwd)).toMatchObject({ code: 0 });
  const project = join(cwd, "helper");
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  mkdirSync(join(project, "node_modules"));
  symlinkSync(join(project, "vendor/openagents-node"), join(project, "node_modules/openagents-node"));
  const { code, output } = await programs.command(["run", "agent.test.ts"], {}, project);
  expect([code, output]).toEqual([0, expect.stringContaining("pass 1")]);
});
