import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { HOUR } from "../../../src/base/clock.js";
import { nodeStorage } from "../../../src/node/context/storage/storage.js";
import { PoolChannel } from "../../../src/rpc/channel.js";
import { CHUNK_BYTES } from "../../../src/rpc/chunks.js";
import { connectorByGrpc } from "../../../src/rpc/connector-client.js";
import { FakeClock } from "../../support/fake-clock.js";
import { startRig } from "../../support/rig.js";

const LARGE = randomBytes(3 * CHUNK_BYTES + 5);

/** A pool, and a node's storage that reaches it over gRPC. */
async function start(limits = {}) {
  const { pool, dataDir } = await startRig({ limits });
  const token = randomBytes(32);
  const channel = new PoolChannel({ addresses: [`127.0.0.1:${pool.port}`], token });
  onTestFinished(() => channel.close());
  const clock = new FakeClock(Date.now());
  const restart = () => {
    const storageFor = nodeStorage(connectorByGrpc(channel), token, clock);
    return (encrypted = false, signal = new AbortController().signal) => storageFor({ encrypted }, signal);
  };
  const atRest = () =>
    readdirSync(dataDir)
      .map((name) => (name.startsWith("pool.db") ? readFileSync(join(dataDir, name), "latin1") : ""))
      .join();
  return { job: restart(), restart, clock, atRest };
}

test.for([true, false])("the cache copies values and respects versions, with local = %s", async (local) => {
  const { job, restart } = await start();
  const make = () => ({
    when: new Date(5),
    vector: new Float32Array([1, 2]),
    list: [0, null],
    text: "x".repeat(CHUNK_BYTES),
  });
  const value = make();
  await job().cacheSet("k", value, 2, 0, local);
  value.list.pop();
  (await job().cacheGet<typeof value>("k", 0, local))?.vector.fill(9);
  expect(await job().cacheGet("k", 2, local)).toEqual(make());
  expect(await job().cacheGet("k", 3, local)).toBeUndefined();
  expect(await job().cacheGet("k", 0, !local)).toBeUndefined();
  expect(await restart()().cacheGet("k", 0, local)).toEqual(local ? undefined : make());

  await job().cacheSet("k", 1, 0, Date.now() - HOUR, local);
  expect(await job().cacheGet("k", 0, local)).toBeUndefined();
  await expect(job().cacheSet("k", 1, 0, 60_000, local)).rejects.toThrow("time in milliseconds");
  await expect(job().cacheSet("k", 1, 1.5, 0, local)).rejects.toThrow("whole number");
});

test("the local cache is the default, expires, and is bounded", async () => {
  const { job, clock } = await start();
  const { cacheSet, cacheGet } = job();
  await cacheSet("brief", false, 0, clock.now() + HOUR);
  expect(await cacheGet("brief")).toBe(false);
  await clock.advance(HOUR);
  expect(await cacheGet("brief")).toBeUndefined();

  for (const key of ["a", "b"]) await cacheSet(key, Buffer.alloc(33 * 2 ** 20));
  expect([await cacheGet("a"), (await cacheGet<Buffer>("b"))?.length]).toEqual([undefined, 33 * 2 ** 20]);
  await expect(cacheSet("c", Buffer.alloc(64 * 2 ** 20))).rejects.toThrow("local = false");
});

test("a disk has texts, bytes and streams, and passes on by its URL", async () => {
  const { job } = await start();
  const disk = await job().createStorage();
  await disk.writeUTF8("a/text", "\ufeffgrüß\r\n");
  await disk.writeBytes("empty", new Uint8Array());
  await pipeline(Readable.from([LARGE.subarray(0, 7), LARGE.subarray(7)]), await disk.openWriteStream("large"));
  const writer = await disk.openWriteStream("a/written");
  writer.write("one ");
  writer.write("two");
  await writer.close();
  await disk.close();

  const again = await job().openStorage(disk.getUrl());
  expect([await again.readUTF8("/a/text"), await again.readUTF8("a/written")]).toEqual(["grüß\r\n", "one two"]);
  expect(await again.readBytes("empty")).toHaveLength(0);
  expect((await buffer(await again.openReadStream("large"))).equals(LARGE)).toBe(true);
  await again.delete("large");
  expect([await again.list(), await again.list("a")]).toEqual([
    ["/a/text", "/a/written", "/empty"],
    ["/a/text", "/a/written"],
  ]);
  await expect(again.readBytes("large")).rejects.toMatchObject({ code: "NOT_FOUND" });
  await expect(again.writeBytes("f", "text" as never)).rejects.toThrow("writeUTF8");
});

test.for(["destroyed", "cancelled"])("a stream that is %s leaves no part of a file", async (fate) => {
  const { job } = await start();
  const disk = await job().createStorage();
  for (let round = 0; round < 20; round++) {
    const cancel = new AbortController();
    const writer = await (await job(false, cancel.signal).openStorage(disk.getUrl())).openWriteStream(`/${round}`);
    for (const _ of [1, 2]) await promisify(writer.write.bind(writer))(LARGE);
    // Round trips let the pool catch up, so that it is waiting for more when the end comes.
    for (let trip = 0; trip < round; trip++) await disk.list();
    if (fate === "destroyed") writer.destroy();
    else cancel.abort();
    await expect(writer.close()).rejects.toThrow();
  }
  await disk.writeBytes("/whole", LARGE);
  expect(await disk.list()).toEqual(["/whole"]);
});

test("a stream fails with the pool's reason", async () => {
  const { job } = await start({ storageBytesPerNode: LARGE.length });
  const disk = await job().createStorage();
  const source = Readable.from(Array(20).fill(LARGE));
  await expect(pipeline(source, await disk.openWriteStream("/f"))).rejects.toThrow("used up");
  await expect((await disk.openWriteStream("../f")).close()).rejects.toThrow('".."');
});

test("nothing of an encrypted job is stored in clear", async () => {
  const { job, atRest } = await start();
  const open = await job().createStorage();
  await open.writeUTF8("/f", "public-content");

  const secret = job(true);
  await secret.cacheSet("private-key", "private-value", 0, 0, false);
  const disk = await secret.createStorage("private-name");
  await disk.writeUTF8("private-path", "private-content");
  await (await secret.openStorage(disk.getUrl())).writeUTF8("more", "private-more");
  expect(await (await job().openStorage(disk.getUrl())).readUTF8("private-path")).toBe("private-content");

  const own = await secret.createStorage(undefined, "private-password");
  await own.writeUTF8("f", "private-content");
  await expect(secret.openStorage(own.getUrl())).rejects.toThrow("Give its key");

  const unkeyed = await secret.openStorage(open.getUrl());
  expect(await unkeyed.readUTF8("/f")).toBe("public-content");
  await expect(unkeyed.writeUTF8("/g", "private-content")).rejects.toThrow("may only read");
  await expect((await unkeyed.openWriteStream("/g")).close()).rejects.toThrow("may only read");
  expect([atRest().includes("public-content"), atRest().includes("private-")]).toEqual([true, false]);
});
