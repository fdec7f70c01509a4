import { join } from "node:path";
import { unwrapEvent, wrapEvent } from "nostr-tools/nip17";
import { getPublicKey } from "nostr-tools/pure";
import { describe, expect, onTestFinished, test } from "vitest";
import { takeFromDailyCap } from "../../runners/model/daily-cap.js";
import { ActingAgent, AgentRunner, AgentRuntime, AutonomousAgent, startPolicy } from "../../src/agent/index.js";
import { silentLogger } from "../../src/base/logger.js";
import { REFUND_CLAIMS } from "../../src/nip90/refund.js";
import { Identity } from "../../src/nostr/identity.js";
import { FileAttempts } from "../../src/wallet/file-attempts.js";
import { MockModel } from "../support/mock-model.js";
import { manifest, readFixture, restoreFolder } from "./fixture.js";

const ownerKey = Buffer.from(manifest.ownerKey, "hex");
const owner = getPublicKey(ownerKey);
const linesOf = (path: string) =>
  readFixture(path)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/** The released folder, with a relay that holds what the release's relay did. */
async function restore() {
  const restored = await restoreFolder();
  restored.relay.add(...linesOf("relay-events.jsonl"));
  return restored;
}

describe("the released agent's store", () => {
  async function openAgent(settings = {}) {
    const { env, relay } = await restore();
    const runtime = new AgentRuntime({ env: { ...env, ...settings }, owner, log: silentLogger });
    onTestFinished(() => runtime.disconnect());
    await runtime.connect();
    const ownerInbox = () =>
      relay.stored({ kinds: [1059], "#p": [owner] }).map((wrap) => unwrapEvent(wrap, ownerKey).content);
    return { runtime, relay, ownerInbox };
  }

  test("has its key, values, history and log", async () => {
    const { runtime } = await openAgent();
    const { values, history, log } = runtime.store;
    expect(runtime.pubkey).toBe(manifest.agent);
    expect([await values.get("greeting"), await values.get("spent")]).toEqual([{ text: "héllo" }, 5000]);
    expect(await history.of(`dm:${owner}`)).toEqual([
      { type: "chat", args: { text: "An old question" }, sender: owner },
      { type: "chat", args: { text: "An old answer" } },
      { type: "chat", args: { text: "An unsent message" } },
    ]);
    expect(await log.list()).toMatchObject([
      { type: "send_dm", status: "done", args: { content: "An unsent message" } },
      { type: "chat", status: "done", cause: { requester: owner } },
      { type: "follow_agent", status: "done", args: { address: owner } },
      { type: "wipe", status: "waiting", args: { disk: "all" } },
      { type: `paid_${manifest.pool.slice(0, 16)}`, status: "done", msats: 5000, result: "released: for the agent" },
    ]);
  });

  test("sends the unsent message", async () => {
    const { ownerInbox } = await openAgent();
    await expect.poll(ownerInbox).toEqual(["An unsent message"]);
  });

  test("hands over the waiting message, and not the one that was handled", async () => {
    const { runtime, relay } = await openAgent();
    const texts: unknown[] = [];
    new AutonomousAgent(runtime, { onSignal: ({ messagePreview }) => void texts.push(messagePreview) }).start();
    relay.add(wrapEvent(ownerKey, { publicKey: runtime.pubkey }, "A new question"));
    await expect.poll(() => texts).toEqual(["A waiting question", "A new question"]);
  });

  test("runs the waiting action once its owner approves", async () => {
    const { runtime, relay } = await openAgent((await MockModel.start()).env);
    const wiped: unknown[] = [];
    const handler = ({ data }) => void wiped.push(data.message.args);
    new ActingAgent(runtime, { actions: [{ type: "wipe", risk: "dangerous", handler }] }).start();
    const [waiting] = await runtime.store.log.list({ status: "waiting" });
    relay.add(wrapEvent(ownerKey, { publicKey: runtime.pubkey }, `approve ${waiting.id}`));
    await expect.poll(() => wiped).toEqual([{ disk: "all" }]);
  });
});

test("the released policy's files show that the mandate has bought its job, so it is not paid again", async () => {
  const { env, money } = await restore();
  money.bank.deposit("customer", 100_000);
  const settings = { POLICY_NWC: money.nwc("customer"), POLICY_VOTERS: manifest.voter, POLICY_PORT: "0" };
  const policy = await startPolicy({ env: { ...env, ...settings }, log: silentLogger });
  onTestFinished(() => policy.close());
  const result = await new AgentRunner({ env, policyUrl: policy.url }).run(manifest.mandate, () => {});
  expect(result).toMatchObject({ job: manifest.jobs.boughtByMandate, content: "released: by mandate", spent: 5000 });
  expect(money.bank.payments).toEqual([]);
});

test("a job that the released policy paid for, and that fails, is claimed back by the key that requested it", async () => {
  const { env, money, relay } = await restoreFolder();
  const job = manifest.jobs.boughtByMandate;
  const pool = new Identity(Buffer.from(readFixture("folder/pool.key").trim(), "hex"));
  const tags = [
    ["e", job],
    ["p", manifest.agent],
    ["status", "error", "Out of ink."],
  ];
  relay.add(...linesOf("relay-events.jsonl").filter(({ pubkey }) => pubkey !== pool.pubkey));
  relay.add(pool.sign({ kind: 7000, created_at: Math.floor(Date.now() / 1000), tags, content: "" }));
  const settings = { POLICY_NWC: money.nwc("customer"), POLICY_VOTERS: manifest.voter, POLICY_PORT: "0" };
  const policy = await startPolicy({ env: { ...env, ...settings }, log: silentLogger });
  onTestFinished(() => policy.close());
  await expect(new AgentRunner({ env, policyUrl: policy.url }).run(manifest.mandate)).rejects.toThrow("Out of ink.");
  const claims = relay.stored({ ...REFUND_CLAIMS, "#e": [job] });
  expect(claims.map(({ pubkey }) => pubkey)).toEqual([manifest.agent]);
  money.bank.deposit("shop", 5000);
  money.bank.pay("shop", pool.decrypt(manifest.agent, claims[0]?.content ?? ""));
  expect(money.bank.payments).toMatchObject([{ to: "customer", invoice: { msats: 5000 } }]);
});

test.each(["payments.jsonl", `agent-${manifest.agent.slice(0, 16)}.payments`, "policy-payments.jsonl"])(
  "the released %s has its payment",
  async (name) => {
    const { dataDir } = await restoreFolder();
    const [{ begin }, { ending }] = linesOf(`folder/${name}`);
    const found = await new FileAttempts(join(dataDir, name)).find(begin.purpose);
    expect(found).toEqual({ ...begin, msats: 5000, ending: { ...ending, state: "paid" } });
  },
);

test("the released count of the day's model jobs still counts against the cap", async () => {
  const folder = join((await restoreFolder()).dataDir, "model-jobs");
  const take = () => takeFromDailyCap(folder, 2, manifest.time);
  expect([take(), take()]).toEqual([true, false]);
});
