import { randomBytes } from "node:crypto";
import { nip04 } from "nostr-tools";
import { describe, expect, test, vi } from "vitest";
import { defineRunner } from "../../../src/index.js";
import { startPool } from "../../../src/pool/index.js";
import { Customer } from "../../support/customer.js";
import { connectorAt, recordingLog, startRig } from "../../support/rig.js";
import { as } from "../storage/rig.js";
import { openBarePool } from "./bare-pool.js";

const fields = { runOn: "shout", input: [{ data: "hi", type: "text" }] };
const shout = () => defineRunner({ name: "shout", run: (ctx) => ctx.getJobInput()?.data.toUpperCase() });

function answer(
  provider: Customer,
  job: { id: string; customerPublicKey: string },
  kind: number,
  content: string,
  tags: string[][] = [],
) {
  return provider.publish(provider.sign(kind, [["e", job.id], ["p", job.customerPublicKey], ...tags], content));
}

describe("the pool as a customer", () => {
  test.each([false, true])("has a request served by its own node (encrypted: %s)", async (encrypted) => {
    const { join, connector, pool } = await startRig();
    await join([shout()]);
    const node = connector();
    const job = await node.requestJob({ ...fields, encrypted }, {});
    expect(job).toMatchObject({ ...fields, kind: 5003, customerPublicKey: pool.pubkey, encrypted });
    expect(job.expiration - Date.now()).toBeGreaterThan(14 * 60_000);
    const { results } = await node.getJob({ jobId: job.id, wait: 60_000 }, {});
    expect(results).toMatchObject([{ status: "SUCCESS", acceptedBy: pool.pubkey, result: { content: "HI" } }]);
    expect(await node.isJobDone({ jobId: job.id }, {})).toEqual({ isDone: true });
    const byAnother = await connector()
      .getJob({ jobId: job.id }, {})
      .catch((error) => error.code);
    expect(byAnother === "PERMISSION_DENIED").toBe(encrypted);
  });

  test("waits for as many workers as were asked for, and pairs feedback with a result by author and node", async () => {
    const { connector, customer: other } = await startRig();
    const node = connector();
    const job = await node.requestJob({ ...fields, minWorkers: 2 }, {});
    const jobId = job.id;
    await answer(other, job, 6003, "one", [["d", "a"]]);
    await answer(other, job, 7000, "", [
      ["d", "a"],
      ["status", "success"],
    ]);
    await answer(other, job, 7000, "", [
      ["d", "b"],
      ["status", "log", "thinking"],
    ]);
    await answer(other, job, 6003, "two", [["d", "b"]]);
    await expect
      .poll(async () => (await node.getJob({ jobId }, {})).results.map(({ status }) => status))
      .toEqual(["SUCCESS", "PARTIAL"]);
    expect(await node.isJobDone({ jobId }, {})).toEqual({ isDone: false });

    const waiting = node.getJob({ jobId, wait: 60_000, nResultsToWait: 2 }, {});
    await answer(other, job, 7000, "", [
      ["d", "b"],
      ["status", "success"],
    ]);
    expect((await waiting).results).toMatchObject([
      { acceptedByNode: "a", result: { content: "one" } },
      { acceptedByNode: "b", result: { content: "two" }, logs: [{ log: "thinking" }], status: "SUCCESS" },
    ]);
  });

  test("encrypts for the provider that it names, and takes an answer from no other", async () => {
    const { connector, customer: provider, relay, pool } = await startRig();
    const impostor = await Customer.connect(relay.url);
    const node = connector();
    const event = JSON.stringify({ kind: 5050, tags: [["i", "secret", "text"]], content: "" });
    const job = await node.sendJobRequest({ event, provider: provider.pubkey, encrypted: true }, {});
    await expect.poll(() => provider.received.length).toBe(1);
    const [request] = provider.received;
    expect(JSON.stringify(request)).not.toContain("secret");
    expect(JSON.parse(provider.decrypt(request))).toEqual([["i", "secret", "text"]]);

    await answer(impostor, job, 6050, "forged");
    await answer(provider, job, 6050, nip04.encrypt(provider.secretKey, pool.pubkey, "real"), [["encrypted"]]);
    const { results } = await node.getJob({ jobId: job.id, wait: 60_000 }, {});
    expect(results).toMatchObject([{ acceptedBy: provider.pubkey, result: { content: "real" } }]);
  });

  test("finds an answer that came while it was down", async () => {
    const { pool, dataDir, relay, customer: provider } = await startRig();
    const token = randomBytes(32);
    const job = await connectorAt(pool.port, token).requestJob({ ...fields, requestProvider: provider.pubkey }, {});
    await pool.close();
    await answer(provider, job, 6003, "late");
    const env = { DATA_DIR: dataDir, NOSTR_RELAYS: relay.url, POOL_GRPC_BINDING_PORT: "0" };
    const again = await startPool({ env, log: recordingLog().log });
    const { results } = await connectorAt(again.port, token).getJob({ jobId: job.id, wait: 60_000 }, {});
    await again.close();
    expect(results).toMatchObject([{ result: { content: "late" } }]);
  });

  test("keeps one node's encrypted result from serving as another's input", async () => {
    const { connector } = await startRig();
    const [owner, other] = [connector(), connector()];
    const { id } = await owner.requestJob({ ...fields, encrypted: true }, {});
    const chained = { runOn: "shout", encrypted: true, input: [{ ref: id, type: "job" }] };
    await expect(other.requestJob(chained, {})).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
    expect((await owner.requestJob(chained, {})).input).toMatchObject([{ ref: id }]);
  });

  test("refuses a request without rolling back its group commit", async () => {
    const { pool, settle } = await openBarePool();
    const neighbour = vi.fn(async () => {});
    const refused = pool.subJobs.send({ node: "node", draft: { kind: 1, tags: [] } });
    await settle(Promise.all([pool.store.write(neighbour), expect(refused).rejects.toThrow(/not a job request/)]));
    expect(neighbour).toHaveBeenCalledTimes(1);
  });

  test("stores progress feedback, but wakes long polls only for replies that need action", async () => {
    const { pool, settle, customer: provider, send } = await openBarePool();
    const woken = vi.fn();
    pool.store.on("replied", woken);
    const jobId = await settle(pool.subJobs.send({ node: "node", draft: { kind: 5050, tags: [] } }));
    const say = (...tags: string[][]) => send(provider.sign(7000, [["e", jobId], ["p", pool.pubkey], ...tags]));
    await say(["status", "processing", "busy"]);
    const { results } = await settle(pool.connector.getJob({ jobId }, as("node")));
    expect(results).toMatchObject([{ logs: [{ log: "busy" }] }]);
    expect(woken).toHaveBeenCalledTimes(0);
    await say(["status", "request-payment"], ["amount", "1000"]);
    await say(["status", "error"]);
    expect(woken).toHaveBeenCalledTimes(2);
  });

  test.each([
    ["{", /not valid JSON/],
    ['{"kind":1,"tags":[]}', /not a job request/],
    ['{"kind":5003,"tags":[[1]]}', /lists of texts/],
    ['{"kind":5003,"tags":[["expiration","5"]]}', /expiration has passed/],
  ])("refuses to sign %s", async (event, message) => {
    const sent = (await startRig()).connector().sendJobRequest({ event }, {});
    await expect(sent).rejects.toMatchObject({ code: "INVALID_ARGUMENT", message: expect.stringMatching(message) });
  });
});
