import { Readable } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { DAY, HOUR, MINUTE, systemClock } from "../../src/base/clock.js";
import { LIMITS } from "../../src/base/limits.js";
import { silentLogger as log } from "../../src/base/logger.js";
import { FileStore } from "../../src/pool/files/file-store.js";
import { BlobStore } from "../../src/pool/storage/blob-store.js";
import { StorageQuota } from "../../src/pool/storage/storage-quota.js";
import { ClockSteps } from "../../src/store/clock-steps.js";
import { openDatabase } from "../../src/store/drivers/open-database.js";
import { Store } from "../../src/store/store.js";
import { scratchDir } from "../support/rig.js";
import { sha256 } from "./rig.js";

const { signal } = new AbortController();
const hashOf = (text: string) => sha256(Buffer.from(text));
const file = (text: string) => ({
  signal,
  sha256: hashOf(text),
  size: text.length,
  type: "",
  bytes: Readable.from([Buffer.from(text)]),
});

/** `time.passed` moves both of the store's clocks, and `time.stepped` only its wall clock. */
async function openFiles() {
  const time = { passed: 0, stepped: 0 };
  const clock = {
    ...systemClock,
    now: () => systemClock.now() + time.passed + time.stepped,
    monotonic: () => systemClock.monotonic() + time.passed,
  };
  const store = await Store.open(await openDatabase(undefined, scratchDir(), clock, log), "a".repeat(64), clock, log);
  onTestFinished(() => store.close());
  const steps = new ClockSteps(clock, log);
  store.prologue = (tx, begunAt) => steps.check(tx, begunAt);
  const deps = { store, limits: LIMITS, clock: steps.storeClock, log, signal };
  return { time, store, files: new FileStore({ ...deps, blobs: new BlobStore(deps, new StorageQuota(deps)) }) };
}

test("a step of the clock does not expire an upload, before or after the store has noticed it", async () => {
  const { time, store, files } = await openFiles();
  await files.putUpload("customer", file("upload"));
  time.stepped = 2 * HOUR;
  expect(await files.findAny(hashOf("upload"))).toBeDefined();
  await store.write(async () => {});
  expect(await files.findAny(hashOf("upload"))).toBeDefined();
  time.passed = HOUR + MINUTE;
  expect(await files.findAny(hashOf("upload"))).toBeUndefined();
});

test("an upload is kept only while a request may need it, and a job's files outlast the job", async () => {
  const { time, files } = await openFiles();
  for (const text of ["unused", "named", "read"]) await files.putUpload("customer", file(text));
  await files.putResult(file("result"));
  await files.keepForRequest(hashOf("named"));
  await files.keepForJob(hashOf("read"));
  await files.putUpload("stranger", file("named"));
  for (const [after, kept] of [
    [HOUR + MINUTE, "named,read,result"],
    [7 * DAY + HOUR, "read,result"],
    [9 * DAY, ""],
  ] as const) {
    time.passed = after;
    const texts = ["unused", "named", "read", "result"];
    const found = await Promise.all(texts.map((text) => files.findAny(hashOf(text))));
    expect(texts.filter((_, at) => found[at]).join()).toBe(kept);
  }
});
