import { Readable } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { DAY, HOUR, MINUTE, systemClock } from "../../src/base/clock.js";
import { LIMITS } from "../../src/base/limits.js";
import { silentLogger as log } from "../../src/base/logger.js";
import { FileStore } from "../../src/pool/files/file-store.js";
import { BlobStore } from "../../src/pool/storage/blob-store.js";
import { StorageQuota } from "../../src/pool/storage/storage-quota.js";
import { openDatabase } from "../../src/store/drivers/open-database.js";
import { Store } from "../../src/store/store.js";
import { scratchDir } from "../support/rig.js";
import { sha256 } from "./rig.js";

test("an upload is kept only while a request may need it, and a job's files outlast the job", async () => {
  let ahead = 0;
  const clock = { ...systemClock, now: () => systemClock.now() + ahead };
  const store = await Store.open(await openDatabase(undefined, scratchDir(), clock, log), "a".repeat(64), clock, log);
  onTestFinished(() => store.close());
  const deps = { store, limits: LIMITS, clock, log, signal: new AbortController().signal };
  const files = new FileStore({ ...deps, blobs: new BlobStore(deps, new StorageQuota(deps)) });
  const hashOf = (text: string) => sha256(Buffer.from(text));
  const file = (text: string) => ({
    ...deps,
    sha256: hashOf(text),
    size: text.length,
    type: "",
    bytes: Readable.from([Buffer.from(text)]),
  });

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
    ahead = after;
    const texts = ["unused", "named", "read", "result"];
    const found = await Promise.all(texts.map((text) => files.findAny(hashOf(text))));
    expect(texts.filter((_, at) => found[at]).join()).toBe(kept);
  }
});
