import { randomBytes } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { defineRunner } from "../../../src/index.js";
import { startPool } from "../../../src/pool/index.js";
import { NO_POSTGRES, usePostgres } from "../../store/rig.js";
import { connectorAt, recordingLog, scratchDir, startRig } from "../../support/rig.js";

describe.skipIf(NO_POSTGRES)("with two processes on PostgreSQL", () => {
  const fresh = usePostgres();

  async function start() {
    const shared = { DATABASE_URL: await fresh(), POOL_NOSTR_SECRET_KEY: randomBytes(32).toString("hex") };
    const rig = await startRig({ env: shared });
    const env = { ...shared, DATA_DIR: scratchDir(), NOSTR_RELAYS: rig.relay.url, POOL_GRPC_BINDING_PORT: "0" };
    const second = await startPool({ env, log: recordingLog().log });
    onTestFinished(() => second.close());
    /** One node's connectors to each of the two processes. */
    const node = (token = randomBytes(32)) => [rig.connector(token), connectorAt(second.port, token)] as const;
    return { ...rig, second, node };
  }

  test("every call may go to either, and one of two competing nodes gets the job", async () => {
    const { node } = await start();
    const [asker, one, other] = [node(), node(), node()];
    await one[1].announceEventTemplate({ meta: '{"name":"\\u0000"}', template: "{}" }, {});
    expect((await asker[0].discoverNearbyActions({}, {})).actions).toHaveLength(1);
    const polls = [one[0], other[1]].map((calls) => calls.getPendingJobs({ filterByRunOn: "x", wait: 60_000 }, {}));
    const { id: jobId } = await asker[0].requestJob({ runOn: "x", input: [{ data: "\0" }] }, {});
    expect(await Promise.all(polls)).toMatchObject(Array(2).fill({ jobs: [{ id: jobId }] }));
    const tries = await Promise.allSettled([one[0], other[1]].map((calls) => calls.acceptJob({ jobId }, {})));
    expect(tries.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
    await (tries[0]?.status === "fulfilled" ? one[1] : other[0]).completeJob({ jobId, output: "\0" }, {});
    const { results } = await asker[1].getJob({ jobId, wait: 60_000 }, {});
    expect(results).toMatchObject([{ status: "SUCCESS", result: { content: "\0" } }]);
  });

  test("a slot is lent to a descendant that came through the other", async () => {
    const { join, customer, second } = await start();
    const sockets = { in: { top: { type: "boolean", default: true } } } as const;
    await join([defineRunner({ name: "a", sockets, run: (ctx) => (ctx.input.top ? ctx.call("b") : "bottom") })]);
    await join([defineRunner({ name: "b", run: (ctx) => ctx.call("a", { top: false }) })], {
      POOL_PORT: String(second.port),
    });
    expect((await customer.ask(customer.request("a"))).content).toBe("bottom");
  });
});
