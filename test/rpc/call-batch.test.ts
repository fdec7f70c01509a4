import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { expect, onTestFinished, test, vi } from "vitest";
import { openAccess } from "../../src/pool/allow-list/access.js";
import { callBatchService } from "../../src/pool/grpc/call-batch.js";
import { CallGuard } from "../../src/pool/grpc/call-guard.js";
import { connectorService } from "../../src/pool/grpc/connector.js";
import { CHUNK_BYTES, joinChunks, SingleMessage } from "../../src/rpc/chunks.js";
import { RpcError } from "../../src/rpc/rpc-error.js";
import { CallBatch, PoolConnector, SERVER_OPTIONS } from "../../src/rpc/services.js";
import { gate } from "../node/probe.js";
import { connectorAt, recordingLog, startRig } from "../support/rig.js";

async function serve(handlers, { access = openAccess, batches = true } = {}) {
  const guard = new CallGuard(access, recordingLog().log);
  const server = new Server(SERVER_OPTIONS);
  const run = vi.fn(callBatchService(handlers, guard).run);
  server.addService(PoolConnector.service, connectorService(handlers, guard));
  if (batches) server.addService(CallBatch.service, { run });
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", ServerCredentials.createInsecure());
  onTestFinished(() => server.forceShutdown());
  return { server, run, connector: connectorAt(port) };
}

const codeOf = (call: Promise<unknown>) => call.then(String, (error) => error.code);

test.each([
  { batches: true, sent: 3 },
  { batches: false, sent: 0 },
])("300 calls at once each get their own answer (the pool takes batches: $batches)", async ({ batches, sent }) => {
  async function getJob({ jobId }, { metadata }) {
    if (jobId === "7") throw new RpcError("NOT_FOUND", "No such job.");
    return { id: `${jobId} ${metadata("note")}` };
  }
  const { connector, run } = await serve({ getJob }, { batches });
  const numbers = Array.from({ length: 300 }, (_, number) => number);
  const answers = numbers.map((number) =>
    connector.getJob({ jobId: `${number}` }, { metadata: { note: `n${number}` } }).then(
      ({ id }) => id,
      ({ code, message }) => `${code} ${message}`,
    ),
  );
  const expected = numbers.map((number) => (number === 7 ? "NOT_FOUND No such job." : `${number} n${number}`));
  expect(await Promise.all(answers)).toEqual(expected);
  expect(run).toHaveBeenCalledTimes(sent);
});

test("a slow call holds up no other, and fails if it is cancelled or the pool goes", async () => {
  const never = gate().opened;
  const { connector, server, run } = await serve({ getJob: async ({ wait }) => (wait ? never : { id: "quick" }) });
  const cancellation = new AbortController();
  const cancelled = codeOf(connector.getJob({ wait: 1 }, { signal: cancellation.signal }));
  const slow = connector.getJob({ wait: 1 }, {});
  expect(await connector.getJob({}, {})).toMatchObject({ id: "quick" });
  expect(run).toHaveBeenCalledOnce();
  cancellation.abort();
  expect(await cancelled).toBe("CANCELLED");
  server.forceShutdown();
  await expect(slow).rejects.toBeInstanceOf(RpcError);
});

test("the allow-list judges each call of a batch by its own name", async () => {
  const access = { allows: async (_, action) => action === "getJob" };
  const sendJobRequest = vi.fn();
  const { connector, run } = await serve({ getJob: async () => ({ id: "seen" }), sendJobRequest }, { access });
  const [job, refusal] = await Promise.all([connector.getJob({}, {}), codeOf(connector.sendJobRequest({}, {}))]);
  expect([job.id, refusal]).toEqual(["seen", "UNAUTHENTICATED"]);
  expect(run).toHaveBeenCalledOnce();
  expect(sendJobRequest).not.toHaveBeenCalled();
});

test("cache entries of any size, and a missing one, come back right when they are asked for at once", async () => {
  const connector = (await startRig()).connector();
  const values = [0, 1, 1000, CHUNK_BYTES, 3 * CHUNK_BYTES + 1].map((size, index) => Buffer.alloc(size, index));
  await Promise.all(
    values.map((value, index) => connector.cacheSet(new SingleMessage({ key: `${index}`, data: value }), {})),
  );
  const read = [...values, undefined].map((_, index) => joinChunks(connector.cacheGet({ key: `${index}` }, {})));
  expect((await Promise.all(read)).map((value) => value?.toString("hex"))).toEqual([
    ...values.map((value) => value.toString("hex")),
    undefined,
  ]);
});

test("once every call of a batch is cancelled, the pool stops working on them", async () => {
  const signals: AbortSignal[] = [];
  const { connector } = await serve({ getJob: (_, { signal }) => new Promise(() => signals.push(signal)) });
  const cancellations = [new AbortController(), new AbortController()];
  const calls = cancellations.map(({ signal }) => codeOf(connector.getJob({}, { signal })));
  await expect.poll(() => signals.length).toBe(2);
  for (const cancellation of cancellations) cancellation.abort();
  expect(await Promise.all(calls)).toEqual(["CANCELLED", "CANCELLED"]);
  await expect.poll(() => signals.every(({ aborted }) => aborted), { timeout: 10_000 }).toBe(true);
});
