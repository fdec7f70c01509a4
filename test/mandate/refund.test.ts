import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { HOUR } from "../../src/base/clock.js";
import { Client } from "../../src/client/client.js";
import { defineRunner } from "../../src/index.js";
import { type AgentLog, purchaseOf } from "../../src/mandate/index.js";
import { startNetwork } from "../../src/testing/index.js";
import { openRig, type Rig } from "./rig.js";

function agentsClient({ env, agent }: Rig) {
  const client = new Client({ relays: [env.NOSTR_RELAYS], signer: agent.signer });
  onTestFinished(() => client.close());
  return client;
}

test("the agent's key cannot direct a refund, and the next run claims it for the policy's wallet", async () => {
  const network = await startNetwork();
  onTestFinished(() => network.close());
  const { bank, pool } = network;
  const rig = await openRig({ env: { NOSTR_RELAYS: network.relay.url } });
  await rig.policy({ env: { ...rig.policyEnv, POLICY_NWC: network.nwc("customer") } });
  const paid = new AbortController();
  const mayFail = once(paid.signal, "abort");
  const run = () => mayFail.then(() => Promise.reject(new Error("Out of ink.")));
  await network.join([defineRunner({ name: "ink", price: 3000, run })], { env: { AUTO_REFUND: "false" } });
  const job = purchaseOf(await network.client.find("ink"), {});
  const mandate = await rig.polls.propose(rig.terms({ job }), rig.agent.signer);
  for (const { signer } of rig.voters) await rig.polls.vote(mandate, "yes", signer);
  const stopOncePaid = ({ message }: AgentLog) => message.startsWith("Payment") && paid.abort(new Error("Enough."));
  await expect(rig.runner().run(mandate.id, stopOncePaid, paid.signal)).rejects.toThrow("Enough.");
  await expect.poll(async () => (await pool.admin.earnings()).total.owed).toBe(3000);

  const client = agentsClient(rig);
  const { events } = await rig.polls.relays.query({ kinds: [job.kind] }, {});
  bank.deposit("thief");
  const invoice = () => bank.issue("thief", { msats: 3000, description: "", ttl: HOUR }).bolt11;
  await client.claimUnmanaged(events[0]?.id ?? "", job.provider, invoice());
  await client.claimAllRefunds(job.provider, invoice());
  const refund = () => rig.programs.command(["refund"], { DATA_DIR: network.dataDir, NWC: network.nwc("provider") });
  const payees = () => bank.payments.map(({ to }) => to);
  const { output } = await refund();
  expect(payees()).toEqual(["provider"]);
  expect(output).toContain("--to ADDRESS");

  await expect(rig.runner().run(mandate.id)).rejects.toThrow("failed");
  await refund();
  expect(payees()).toEqual(["provider", "customer"]);
});
