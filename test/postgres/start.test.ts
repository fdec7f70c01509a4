import { describe, expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { openDatabase } from "../../src/store/drivers/open-database.js";
import { POSTGRES_BIN, startPostgres } from "../support/databases.js";
import { recordingLog } from "../support/rig.js";
import { startProxy } from "./proxy.js";

describe.skipIf(!POSTGRES_BIN)("a pool that starts", () => {
  test("waits for a server that is down or hangs up, and says so once, without the password", async () => {
    const server = await startPostgres({ fsync: "off" });
    onTestFinished(() => server.stop());
    const proxy = await startProxy(server.url);
    await server.crash();
    const starts = [server.url, proxy.url].map((url) => {
      const { log, lines } = recordingLog();
      const withPassword = Object.assign(new URL(url), { password: "hunter2" }).href;
      return { lines, opened: openDatabase(withPassword, "", systemClock, log) };
    });
    await expect.poll(() => starts.map(({ lines }) => lines.length)).toEqual([1, 1]);
    await server.start();
    for (const { lines, opened } of starts) {
      const database = await opened;
      expect(await database.read((sql) => sql.all("select 1 as one"))).toEqual([{ one: 1 }]);
      await database.close();
      expect(lines).toEqual([expect.stringMatching(/Cannot use PostgreSQL.*The pool waits/)]);
      expect(lines.join()).not.toContain("hunter2");
    }
  });
});
