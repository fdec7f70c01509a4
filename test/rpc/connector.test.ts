import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { promisify } from "node:util";
import { credentials, Metadata, Server, ServerCredentials } from "@grpc/grpc-js";
import { getPublicKey } from "nostr-tools/pure";
import { expect, onTestFinished, test } from "vitest";
import { SetupError } from "../../src/base/errors.js";
import { LIMITS } from "../../src/base/limits.js";
import { openAccess } from "../../src/pool/allow-list/access.js";
import { CallGuard } from "../../src/pool/grpc/call-guard.js";
import { connectorService } from "../../src/pool/grpc/connector.js";
import { PoolChannel } from "../../src/rpc/channel.js";
import type { Caller, ConnectorHandlers } from "../../src/rpc/connector.js";
import { connectorByGrpc } from "../../src/rpc/connector-client.js";
import { RpcError } from "../../src/rpc/rpc-error.js";
import { PoolConnector, SERVER_OPTIONS } from "../../src/rpc/services.js";
import { connectByGrpc } from "../../src/rpc/stream-client.js";
import { connectorAt, recordingLog } from "../support/rig.js";

const MIB = 1024 * 1024;

/** Starts a server with only these calls, and no job stream. */
async function serve(handlers: Partial<ConnectorHandlers>) {
  const { log, lines } = recordingLog();
  const server = new Server(SERVER_OPTIONS);
  server.addService(PoolConnector.service, connectorService(handlers, new CallGuard(openAccess, log)));
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", ServerCredentials.createInsecure());
  onTestFinished(() => server.forceShutdown());
  return { port, lines, server, connector: connectorAt(port) };
}

/** Asks with a plain gRPC client, which has a connection of its own. */
function plainClient(port: number) {
  const options = { "grpc.use_local_subchannel_pool": 1 };
  const client = new PoolConnector(`127.0.0.1:${port}`, credentials.createInsecure(), options);
  onTestFinished(() => client.close());
  return (authorization?: string) => {
    const metadata = new Metadata();
    if (authorization !== undefined) metadata.set("authorization", authorization);
    return new Promise((resolve, reject) =>
      client.getJob({}, metadata, (error, job) => (error ? reject(error) : resolve(job?.nodeId))),
    );
  };
}

const whoAmI: Partial<ConnectorHandlers> = { getJob: async (_, { node }) => ({ nodeId: node }) };

async function collect<Item>(items: AsyncIterable<Item>) {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

test("a handler receives the caller's key and metadata", async () => {
  const token = randomBytes(32);
  const { port } = await serve({
    getJob: async ({ jobId }, { node, metadata }) => ({
      id: jobId,
      nodeId: node,
      relays: ["userid", "nwc", "other"].map((name) => metadata(name) ?? "none"),
    }),
  });
  const job = await connectorAt(port, token).getJob({ jobId: "a" }, { metadata: { userid: "u", nwc: "w" } });
  expect(job).toMatchObject({ id: "a", nodeId: getPublicKey(token), relays: ["u", "w", "none"] });
});

test("a caller with no token has an id for as long as its connection lasts", async () => {
  const { port } = await serve(whoAmI);
  const [one, other] = [plainClient(port), plainClient(port)];
  const id = await one();
  expect(id).toMatch(/^[0-9a-f]{64}$/);
  expect(await one("")).toBe(id);
  expect(await other()).not.toBe(id);
});

test.each(["secret", `Bearer ${"1".repeat(64)}`, "1".repeat(63), "0".repeat(64), "f".repeat(64), "nsec1x"])(
  "the token %s is refused, and not repeated",
  async (token) => {
    const { port } = await serve(whoAmI);
    const error = await plainClient(port)(token).catch((caught) => caught);
    expect(error).toMatchObject({ code: 16, details: expect.stringContaining("64 hexadecimal characters") });
    expect(error).not.toMatchObject({ details: expect.stringContaining(`${token}.`) });
  },
);

test.each([
  [new RpcError("NOT_FOUND", "No job «a»."), "NOT_FOUND", "No job «a»."],
  [new SetupError("A bad filter."), "INVALID_ARGUMENT", "A bad filter."],
  [new RpcError("NOT_FOUND", "é".repeat(100_000)), "NOT_FOUND", "é".repeat(300)],
  [new Error("A secret."), "INTERNAL", expect.not.stringContaining("secret")],
])("what a handler throws becomes a status (%#)", async (error, code, message) => {
  const { connector, lines } = await serve({
    getJob: () => Promise.reject(error),
    cacheSet: () => Promise.reject(error),
    async *cacheGet() {
      yield { exists: true };
      throw error;
    },
  });
  async function* endless() {
    for (;;) yield { data: Buffer.alloc(10_000) };
  }
  const failure = { name: "RpcError", code, message };
  await expect(connector.getJob({}, {})).rejects.toMatchObject(failure);
  await expect(connector.cacheSet(endless(), {})).rejects.toMatchObject(failure);
  await expect(collect(connector.cacheGet({}, {}))).rejects.toMatchObject(failure);
  expect(lines.filter((line) => line.includes("A secret."))).toHaveLength(code === "INTERNAL" ? 3 : 0);
});

test("a stream to a pool that has none is UNIMPLEMENTED", async () => {
  const { port } = await serve({});
  const channel = new PoolChannel({ addresses: [`127.0.0.1:${port}`], token: randomBytes(32) });
  onTestFinished(() => channel.close());
  const error = await new Promise((closed) => connectByGrpc(channel)({ receive() {}, closed }));
  expect(error).toMatchObject({ name: "RpcError", code: "UNIMPLEMENTED" });
});

test("a message may have 20 MiB, and a larger one leaves the pool up", async () => {
  const { connector } = await serve({ diskWriteSmallFile: async () => ({ success: true }) });
  const write = (bytes: number) => connector.diskWriteSmallFile({ data: Buffer.alloc(bytes) }, {});
  await expect(write(LIMITS.rpcMessageBytes)).rejects.toMatchObject({
    code: "RESOURCE_EXHAUSTED",
    message: expect.stringContaining(String(20 * MIB)),
  });
  expect(await write(LIMITS.rpcMessageBytes - 16)).toEqual({ success: true });
});

test("a caller's signal reaches the handler", async () => {
  let caller: Caller | undefined;
  const { connector } = await serve({
    getPendingJobs(_, given) {
      caller = given;
      return new Promise(() => {});
    },
  });
  const stop = new AbortController();
  const call = connector.getPendingJobs({}, { signal: stop.signal });
  await expect.poll(() => caller).toBeTruthy();
  expect(caller?.signal.aborted).toBe(false);
  stop.abort();
  await expect(call).rejects.toMatchObject({ code: "CANCELLED" });
  await expect.poll(() => caller?.signal.aborted).toBeTruthy();
  await expect(connector.getPendingJobs({}, { signal: stop.signal })).rejects.toMatchObject({ code: "CANCELLED" });
});

test("a stream is produced no faster than it is read, in either direction", async () => {
  let made = 0;
  let lead = 0;
  let finished = 0;
  async function* chunks() {
    try {
      for (made = 1; made <= 30; made++) yield { data: Buffer.alloc(MIB, made) };
    } finally {
      finished++;
    }
  }
  async function readSlowly(messages: AsyncIterable<{ data: Buffer }>) {
    let read = 0;
    for await (const { data } of messages) {
      expect(data[0]).toBe(++read);
      // Each round trip on the same connection lets the sender get as far ahead as it can.
      for (let trips = 0; trips < 8; trips++) await connector.getJob({}, {});
      lead = Math.max(lead, made - read);
    }
    return { success: read === 30 };
  }
  const { connector } = await serve({ ...whoAmI, cacheGet: chunks, cacheSet: readSlowly });
  expect(await connector.cacheSet(chunks(), {})).toEqual({ success: true });
  expect(await readSlowly(connector.cacheGet({}, {}))).toEqual({ success: true });
  expect(lead).toBeLessThan(5);

  for await (const _ of connector.cacheGet({}, {})) break;
  await expect.poll(() => finished === 3).toBeTruthy();
  expect(made).toBeLessThan(30);
});

test.each(["throws", "aborts", "is cut off"])("an upload whose source %s never looks complete", async (how) => {
  const endings: string[] = [];
  let arrived = () => {};
  const { port } = await serve({
    async cacheSet(requests) {
      try {
        for await (const _ of requests) arrived();
        endings.push("complete");
      } catch {
        endings.push("cut");
      }
      return {};
    },
  });
  let cut = () => {};
  const wire = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    near.pipe(far).pipe(near);
    for (const socket of [near, far]) socket.on("error", () => {});
    cut = () => void far.end();
  });
  await once(wire.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void wire.close());
  const connector = connectorAt((wire.address() as AddressInfo).port);
  const stop = new AbortController();
  async function* source() {
    const arrival = new Promise<void>((resolve) => {
      arrived = resolve;
    });
    yield { key: "a" };
    await arrival;
    if (how === "throws") throw new Error("The file is gone.");
    if (how === "aborts") return stop.abort();
    cut();
    await new Promise(() => {});
  }
  await expect(connector.cacheSet(source(), { signal: stop.signal })).rejects.toThrow();
  await expect.poll(() => endings.length > 0).toBeTruthy();
  expect(endings).toEqual(["cut"]);
});

test("calls move to the next address when one fails", async () => {
  const named = (id: string) => serve({ getJob: async () => ({ id }) });
  const [first, second] = [await named("first"), await named("second")];
  const addresses = [first, second].map(({ port }) => `127.0.0.1:${port}`);
  const channel = new PoolChannel({ addresses, token: randomBytes(32) });
  const connector = connectorByGrpc(channel);
  expect(await connector.getJob({}, {})).toMatchObject({ id: "first" });
  first.server.forceShutdown();
  await expect.poll(() => connector.getJob({}, {})).toMatchObject({ id: "second" });
  channel.close();
  await expect(connector.getJob({}, {})).rejects.toMatchObject({ code: "UNAVAILABLE" });
});
