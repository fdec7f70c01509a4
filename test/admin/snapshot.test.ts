import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { checkSnapshot } from "../../src/store/tools/check-snapshot.js";
import { addJobs, NO_POSTGRES, openStore, request, usePostgres } from "../store/rig.js";
import { scratchDir, startRig } from "../support/rig.js";
import { remoteOf } from "./rig.js";

async function openFilled() {
  const opened = await openStore();
  // Each call writes enough to make SQLite checkpoint its write-ahead log.
  const fill = () =>
    opened.store.write((tx) =>
      addJobs(
        tx,
        Array.from({ length: 50 }, () => request("c", "x".repeat(50_000))),
      ),
    );
  await fill();
  return { ...opened, fill, snapshot: () => opened.database.snapshot?.() as AsyncGenerator<Uint8Array> };
}

test("a snapshot is consistent while commits continue", async () => {
  const { fill, snapshot } = await openFilled();
  for (const count of [50, 150]) {
    const chunks: Uint8Array[] = [];
    for await (const chunk of snapshot()) if (chunks.push(chunk) <= 2) await fill();
    const path = join(scratchDir(), "copy.db");
    writeFileSync(path, Buffer.concat(chunks));
    expect(await checkSnapshot(path)).toBe(count);
    writeFileSync(path, Buffer.concat(chunks.slice(0, -2)));
    await expect(checkSnapshot(path)).rejects.toThrow();
  }
});

test("there is one snapshot at a time, and it fails if the pool stops", async () => {
  const { snapshot, close } = await openFilled();
  const [abandoned, cut] = [snapshot(), snapshot()];
  await abandoned.next();
  await expect(snapshot().next()).rejects.toThrow("Another backup");
  await abandoned.return(undefined);
  await cut.next();
  await close();
  await expect(cut.next()).rejects.toThrow("stopped during the backup");
});

describe.skipIf(NO_POSTGRES)("on PostgreSQL", () => {
  const fresh = usePostgres();

  test("a backup says what to run", async () => {
    const { dataDir } = await startRig({ env: { DATABASE_URL: await fresh() } });
    const remote = await remoteOf({ DATA_DIR: dataDir });
    await expect(remote.snapshot()[Symbol.asyncIterator]().next()).rejects.toThrow("pg_dump");
  });
});
