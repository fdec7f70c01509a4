import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { NO_POSTGRES, usePostgres } from "../store/rig.js";
import { query } from "../support/databases.js";
import { copy, echo, sha256, startFileRig } from "./rig.js";

describe.skipIf(NO_POSTGRES)("on PostgreSQL", () => {
  const newDatabase = usePostgres();

  test("files and long texts are stored, served with ranges, and held to their quota", async () => {
    const env = { DATABASE_URL: await newDatabase() };
    const { ask } = await startFileRig([copy(), echo()], { env, limits: { uploadBytesPerCustomer: 1_000_000 } });
    const bytes = randomBytes(600_000);
    const text = "é\0".repeat(40_000);
    for (const encrypt of [true, false]) {
      const { file } = await ask("copy", { file: new Blob([bytes]) }, { encrypt });
      expect(sha256(await file.bytes())).toBe(sha256(bytes));
      expect((await ask("echo", { text }, { encrypt })).content === text).toBe(true);
    }
    const { content } = await ask("copy", { file: new Blob([bytes]) }, { encrypt: false });
    const part = await fetch(content, { headers: { range: "bytes=262143-524289" } });
    expect(sha256(new Uint8Array(await part.arrayBuffer()))).toBe(sha256(bytes.subarray(262_143, 524_290)));
    expect((await ask("copy", { file: new Blob([]) }, { encrypt: false })).file.size).toBe(0);
    await expect(ask("copy", { file: new Blob([bytes, bytes]) })).rejects.toThrow("One key may have 1000000 bytes");
    const shelves = await query(env.DATABASE_URL, "select distinct shelf from blobs order by shelf");
    expect(shelves).toEqual([{ shelf: "results" }, { shelf: "uploads" }]);
  });
});
