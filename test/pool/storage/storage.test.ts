import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { DAY, HOUR } from "../../../src/base/clock.js";
import { CHUNK_BYTES, joinChunks } from "../../../src/rpc/chunks.js";
import { DATABASES, gate } from "../../store/rig.js";
import { as, storageRig, streamOf } from "./rig.js";

const failure = (code: string, words: string) => ({ code, message: expect.stringContaining(words) });
const LARGE = randomBytes(2 * CHUNK_BYTES + 1);

describe.for(DATABASES)("on $name", ({ use }) => {
  const fresh = use();
  const start = async (options = {}) => storageRig(await fresh(), options);

  test("the cache is private to a node, and respects versions and expiry", async () => {
    const { set, get, calls, clock, skip } = await start();
    await set("k\0", "first", { version: 3 });
    await set("empty", "");
    await set("brief", "x", { expireAt: clock.now() + HOUR });
    await set("far", "x", { expireAt: 2 ** 64, version: 2 ** 64 });
    expect(await Promise.all([get("k\0"), get("k\0", 3), get("empty"), get("brief")])).toEqual([
      "first",
      "first",
      "",
      "x",
    ]);
    expect(await Promise.all([get("k"), get("k\0", 2), get("k\0", 0, "bob")])).toEqual(Array(3).fill(undefined));
    skip(HOUR);
    expect([await get("brief"), await get("far", 2 ** 64)]).toEqual([undefined, "x"]);

    const miss = [];
    for await (const message of calls.cacheGet({ key: "none" }, as("alice"))) miss.push(message);
    expect(miss).toEqual([{ exists: false, data: Buffer.alloc(0) }]);
    await expect(calls.cacheSet(streamOf(), as("alice"))).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  });

  test.for([undefined, "key"])("files of any size come back from another process, with key %s", async (key) => {
    const url = await fresh();
    const first = await storageRig(url);
    const disk = await first.create(key);
    const sizes = [0, 1, CHUNK_BYTES, LARGE.length];
    for (const size of sizes) await disk.write(`/${size}`, LARGE.subarray(0, size));
    await first.set("k", "v");
    if (!url) await first.close();

    const { calls, open, get } = await storageRig(url, { dir: first.dir });
    for (const size of sizes) {
      const file = { diskId: disk.diskId, path: `/${size}` };
      const { exists, data } = await calls.diskReadSmallFile(file, as("bob"));
      expect(exists && LARGE.subarray(0, size).equals(data as Buffer)).toBe(true);
      expect((await joinChunks(calls.diskReadFile(file, as("bob"))))?.equals(data as Buffer)).toBe(true);
    }
    expect((await open(disk.url, key, "bob")).version).toBe(disk.version + sizes.length);
    expect(await calls.closeDisk(disk, as("bob"))).toEqual({ success: true });
    expect(await get("k")).toBe("v");
  });

  test("all nodes together are limited by the pool's quota, and space that one frees is available to another", async () => {
    const { set, get, clock } = await start({ cap: 30_000 });
    const value = "x".repeat(10_000);
    await set("k", value, {}, "alice");
    await set("k", value, {}, "bob");
    await expect(set("k", value, {}, "carol")).rejects.toMatchObject(failure("RESOURCE_EXHAUSTED", "for all files"));
    await set("k", "", { expireAt: clock.now() - 1 }, "alice");
    await set("k", value, {}, "carol");
    expect([await get("k", 0, "bob"), await get("k", 0, "carol")]).toEqual([value, value]);
  });

  test("lists by folder, deletes, and keeps every path on its disk", async () => {
    const { create, calls } = await start();
    const [disk, other] = [await create(), await create()];
    for (const path of ["a/b.txt", "/a//c/./d", "\\ab", "e\u0301"]) await disk.write(path, path);
    expect(await disk.list("")).toEqual(["/a/b.txt", "/a/c/d", "/ab", "/\u00e9"]);
    expect(await disk.list("a/")).toEqual(["/a/b.txt", "/a/c/d"]);
    expect([await other.list(), await other.read("/ab")]).toEqual([[], undefined]);
    await disk.delete("/a/b.txt");
    await disk.delete("/a/b.txt");
    expect(await disk.list("/a")).toEqual(["/a/c/d"]);
    expect(await calls.diskReadSmallFile({ ...disk, path: "a/b.txt" }, as("alice"))).toMatchObject({ exists: false });
    for (const path of ["../x", "a\\..\\..\\x", "/", "a\0b", "x".repeat(1025)]) {
      await expect(disk.write(path, "")).rejects.toMatchObject(failure("INVALID_ARGUMENT", "path"));
    }
  });

  test("lists more files than a page holds", async () => {
    const disk = await (await start()).create();
    const paths = Array.from({ length: 501 }, (_, index) => `/${index}`).sort();
    await Promise.all(paths.map((path) => disk.write(path, "")));
    expect(await disk.list()).toEqual(paths);
  });

  test.for(["breaks off", "is cancelled", "pauses too long"])("a write that %s is never seen", async (how) => {
    const { create, calls, rows, run, sweep } = await start();
    const disk = await create();
    await disk.write("/f", "old");
    const [halfway, goOn, caller] = [gate(), gate(), new AbortController()];
    async function* messages() {
      yield { ...disk, path: "/f", data: LARGE };
      halfway.open();
      await goOn.opened;
      if (how === "breaks off") throw new Error(how);
    }
    const writing = calls.diskWriteFile(messages(), as("alice", caller.signal));
    await halfway.opened;
    expect(await rows("chunks")).toHaveLength(3);
    expect(String(await disk.read("/f"))).toBe("old");
    if (how === "is cancelled") caller.abort();
    if (how === "pauses too long") await run("update blobs set expires_at = 1 where name is null");
    goOn.open();
    await expect(writing).rejects.toThrow(/breaks off|caller left|paused/);
    expect([String(await disk.read("/f")), await disk.list()]).toEqual(["old", ["/f"]]);
    sweep();
    await expect.poll(() => rows("chunks")).toHaveLength(1);
  });

  test("a reader gets the file as it was, or an error once that is swept", async () => {
    const { create, calls, skip, sweep, rows } = await start();
    const disk = await create();
    await disk.write("/f", LARGE);
    const reader = calls.diskReadFile({ ...disk, path: "/f" }, as("alice"))[Symbol.asyncIterator]();
    await reader.next();
    await disk.write("/f", "new");
    expect((await reader.next()).value.data.equals(LARGE.subarray(CHUNK_BYTES, 2 * CHUNK_BYTES))).toBe(true);
    skip(HOUR);
    sweep();
    await expect.poll(() => rows("chunks")).toHaveLength(1);
    await expect(reader.next()).rejects.toMatchObject(failure("ABORTED", "replaced"));
  });

  test("of concurrent writes to one path, one wins in full", async () => {
    const url = await fresh();
    const first = await storageRig(url);
    const disk = await first.create();
    const disks = [disk, await (url ? await storageRig(url) : first).open(disk.url)];
    await Promise.all([0, 1, 2, 3, 4, 5].map((fill) => disks[fill % 2]?.write("/f", Buffer.alloc(LARGE.length, fill))));
    const data = (await disk.read("/f")) as Buffer;
    expect([data.length, new Set(data).size, await disk.list()]).toEqual([LARGE.length, 1, ["/f"]]);
  });

  test("a node's quota covers its cache and its disks, and what is deleted makes room at once", async () => {
    const { create, open, set } = await start({ quota: 1.6 * LARGE.length });
    const disk = await create();
    const full = failure("RESOURCE_EXHAUSTED", "used up");
    await disk.write("/a", LARGE);
    await expect(set("k", LARGE)).rejects.toMatchObject(full);
    await expect((await open(disk.url, undefined, "bob")).write("/b", LARGE)).rejects.toMatchObject(full);
    await set("k", LARGE, {}, "bob");
    await disk.delete("/a");
    await set("k", LARGE);
    await set("k", LARGE, { expireAt: 1 });
    await disk.write("/b", LARGE);
    expect(await disk.list()).toEqual(["/b"]);
  });

  test("empty disks and files count too", async () => {
    const { create, set } = await start({ quota: 2 * 4096 });
    await (await create()).write("/a", "");
    await expect(create()).rejects.toMatchObject({ code: "RESOURCE_EXHAUSTED" });
    await expect(set("k", "")).rejects.toMatchObject({ code: "RESOURCE_EXHAUSTED" });
  });

  test("what has expired is swept, to the last row", async () => {
    const { create, set, skip, sweep, rows, clock } = await start();
    const disk = await create();
    await disk.write("/f", Buffer.alloc(20 * CHUNK_BYTES));
    await set("k", "v", { expireAt: clock.now() + DAY });
    skip(31 * DAY);
    await expect(disk.list()).rejects.toMatchObject(failure("NOT_FOUND", "30 days"));
    sweep();
    await expect.poll(() => rows("storage_owners")).toEqual([]);
    expect(await Promise.all(["disks", "blobs", "chunks"].map(rows))).toEqual([[], [], []]);
  });

  test("with a key, the database has no content, path, key or URL, and notices a change", async () => {
    const { create, rows, run } = await start();
    const dump = async () =>
      (await Promise.all(["disks", "blobs", "chunks"].map(rows)))
        .flat()
        .flatMap(Object.values)
        .map((value) => (typeof value === "object" && value ? Buffer.from(value as Buffer) : value))
        .flatMap((value) => [String(value), Buffer.from(String(value), "base64").toString()])
        .join();
    const disk = await create("my-password");
    await disk.write("/my-path", "my-content");
    await disk.write("/second", "other");
    const secrets = ["my-password", "my-path", "my-content", disk.diskId.slice(0, 64), disk.diskId.slice(64)];
    const stored = await dump();
    expect(secrets.filter((secret) => stored.includes(secret))).toEqual([]);
    expect(await disk.list()).toEqual(["/my-path", "/second"]);

    await run("update chunks set data = (select data from chunks order by length(data) limit 1)");
    await expect(disk.read("/my-path")).rejects.toThrow("authenticate");
    await (await create()).write("/my-path", "my-content");
    expect(await dump()).toMatch(/my-path.*my-content/s);
  });
});

test("use keeps a disk alive", async () => {
  const { create, skip } = await storageRig();
  const disk = await create();
  for (const _ of [1, 2]) {
    skip(29 * DAY);
    expect(await disk.list()).toEqual([]);
  }
});

test("a disk opens only with its URL and its key", async () => {
  const { calls, create, open } = await storageRig();
  const encryptionKey = "a key & more #?";
  const { url } = await calls.createDisk({ encryptionKey, includeEncryptionKeyInUrl: true }, as("alice"));
  await (await open(url)).write("/f", "text");
  const bare = url.replace(/\?.*/, "");
  expect(String(await (await open(` ${bare}\r\n`, encryptionKey)).read("/f"))).toBe("text");
  expect((await create("key")).url).toMatch(/^openagents-disk:\/\/[0-9a-f]{64}$/);

  await expect(open(bare)).rejects.toMatchObject(failure("PERMISSION_DENIED", "Give its key"));
  await expect(open(bare, "wrong")).rejects.toMatchObject(failure("PERMISSION_DENIED", "not this disk's key"));
  await expect(open((await create()).url, "key")).rejects.toMatchObject(failure("PERMISSION_DENIED", "not encrypted"));
  await expect(open(`openagents-disk://${"0".repeat(64)}`)).rejects.toMatchObject({ code: "NOT_FOUND" });
  await expect(open("hyperdrive+bundle://abc")).rejects.toMatchObject(failure("UNIMPLEMENTED", "hyperdrive"));
  await expect(open("nonsense")).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
  const list = (diskId: string) => calls.diskListFiles({ diskId, path: "/" }, as("bob"));
  await expect(list(bare.slice(-64))).rejects.toMatchObject({ code: "PERMISSION_DENIED" });
  await expect(list("")).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
});

test("a file too large for one message is refused as a small file", async () => {
  const { calls, create } = await storageRig();
  const disk = await create();
  await disk.write("/f", Buffer.alloc(20 * 2 ** 20));
  await expect(calls.diskReadSmallFile({ ...disk, path: "/f" }, as("alice"))).rejects.toMatchObject(
    failure("RESOURCE_EXHAUSTED", "diskReadFile"),
  );
});
