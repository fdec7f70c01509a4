import { onTestFinished } from "vitest";
import { type Clock, systemClock } from "../../../src/base/clock.js";
import { LIMITS } from "../../../src/base/limits.js";
import { storageHandlers } from "../../../src/pool/connector/storage.js";
import { NodeStorage } from "../../../src/pool/storage/node-storage.js";
import { joinChunks } from "../../../src/rpc/chunks.js";
import { openStore } from "../../store/rig.js";
import { recordingLog } from "../../support/rig.js";

export const as = (node: string, signal = new AbortController().signal) => ({
  node,
  signal,
  metadata: () => undefined,
});

export async function* streamOf<Message>(...messages: Message[]) {
  yield* messages;
}

/** The storage handlers of one pool process. `skip` advances its clock, and `sweep` runs the next sweep. */
export async function storageRig(
  url?: string,
  { quota = LIMITS.storageBytesPerNode, cap = LIMITS.storageBytes, dir = undefined as string | undefined } = {},
) {
  let skipped = 0;
  const timers: (() => void)[] = [];
  const clock: Clock = {
    now: () => Date.now() + skipped,
    monotonic: () => performance.now() + skipped,
    after(delay, task) {
      if (delay <= 0) return systemClock.after(0, task);
      timers.push(task);
      return () => {};
    },
  };
  const opened = await openStore(url, { dir, clock: url ? systemClock : clock });
  const closing = new AbortController();
  onTestFinished(() => closing.abort());
  const limits = { ...LIMITS, storageBytesPerNode: quota, storageBytes: cap };
  const calls = storageHandlers(
    new NodeStorage({ store: opened.store, limits, clock, log: recordingLog().log, signal: closing.signal }),
  );

  async function open(url: string, encryptionKey?: string, node = "alice") {
    const { diskId, version } = await calls.openDisk({ url, encryptionKey }, as(node));
    return {
      url,
      diskId,
      version,
      write: (path: string, data: string | Buffer) =>
        calls.diskWriteSmallFile({ diskId, path, data: Buffer.from(data) }, as(node)),
      read: (path: string) => joinChunks(calls.diskReadFile({ diskId, path }, as(node))),
      list: async (path = "/") => (await calls.diskListFiles({ diskId, path }, as(node))).files,
      delete: (path: string) => calls.diskDeleteFile({ diskId, path }, as(node)),
    };
  }

  return {
    ...opened,
    calls,
    clock,
    open,
    async create(encryptionKey?: string, node = "alice") {
      return open((await calls.createDisk({ encryptionKey }, as(node))).url, encryptionKey, node);
    },
    set: (key: string, data: string | Buffer, more = {}, node = "alice") =>
      calls.cacheSet(streamOf({ key, data: Buffer.from(data), ...more }), as(node)),
    get: async (key: string, lastVersion?: number, node = "alice") =>
      (await joinChunks(calls.cacheGet({ key, lastVersion }, as(node))))?.toString(),
    rows: (table: string) => opened.database.read((sql) => sql.all<Record<string, unknown>>(`select * from ${table}`)),
    run: (text: string) => opened.database.read((sql) => sql.run(text)),
    skip(time: number) {
      skipped += time;
    },
    sweep: () => timers.shift()?.(),
  };
}
