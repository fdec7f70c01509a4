import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { defineRunner } from "../../src/index.js";
import { gate } from "../node/probe.js";
import { statusOf } from "../support/customer.js";
import { freePort } from "../support/processes.js";
import { scratchDir } from "../support/rig.js";
import { startFileRig } from "./rig.js";

const SOON = { timeout: 20_000 };

describe.for([false, true])("after a restore (encrypt: %s)", (encrypt) => {
  test.for(["before the job", "during its run", "before a job whose request is deleted"])(
    "of a backup made %s, a lost file's payment is owed, and a text's is earned",
    { timeout: 60_000 },
    async (when) => {
      const { open, opened } = gate();
      let runs = 0;
      async function run({ input }) {
        runs++;
        await opened;
        return input.file ? new Blob(["made"]) : "made";
      }
      const sockets = { in: { file: { type: "boolean" } } };
      const make = defineRunner({ name: "make", price: 5000, concurrency: 2, sockets, run });
      const rig = await startFileRig([make], { env: { POOL_FILES_PORT: String(await freePort()) } });
      const { call, client, dataDir, restart, query } = rig;
      const backup = scratchDir();
      const backUp = () => restart(() => cpSync(dataDir, backup, { recursive: true }));
      if (when !== "during its run") await backUp();
      const jobs = await Promise.all([true, false].map((file) => call("make", { file }, { encrypt, budget: 5000 })));
      await expect.poll(() => runs, SOON).toBe(2);
      if (when === "during its run") await backUp();
      open();
      await Promise.all(jobs.map((job) => job.result()));

      const pool = await restart(async () => {
        if (when.includes("deleted")) for (const job of jobs) await client.cancel(job.handle);
        for (const name of readdirSync(dataDir)) if (name.startsWith("pool.db")) rmSync(join(dataDir, name));
        cpSync(join(backup, "pool.db"), join(dataDir, "pool.db"));
      });
      async function ledger() {
        const { payments } = await pool.admin.payments();
        return jobs.map(({ id }) => payments.filter(({ job }) => job === id));
      }
      await expect
        .poll(ledger, SOON)
        .toMatchObject([[{ state: "owed", reason: expect.stringContaining("file") }], [{ state: "earned" }]]);
      const statuses = async () => (await query({ kinds: [7000], "#e": [jobs[0].id] })).map(statusOf);
      if (!when.includes("deleted")) await expect.poll(statuses, SOON).toContain("refund-owed");
      expect(runs).toBe(2);
    },
  );
});
