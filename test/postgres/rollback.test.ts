import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { renameSync, rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { startPool } from "../../src/pool/index.js";
import { startRelay } from "../../src/relay-server/server.js";
import { NO_POSTGRES } from "../store/rig.js";
import { query, startPostgres } from "../support/databases.js";
import { recordingLog, scratchDir } from "../support/rig.js";

test.skipIf(NO_POSTGRES)(
  "a pool outlasts a crash of its database, but stops if that has lost its commits",
  async () => {
    const [server, relay] = await Promise.all([startPostgres(), startRelay()]);
    const { log, lines } = recordingLog();
    const env = {
      NOSTR_RELAYS: relay.url,
      DATABASE_URL: server.url,
      POOL_NOSTR_SECRET_KEY: randomBytes(32).toString("hex"),
      DATA_DIR: scratchDir(),
      POOL_GRPC_BINDING_PORT: "0",
    };
    const pool = await startPool({ log, env });
    onTestFinished(() => pool.close().then(relay.close).then(server.stop));
    const commits = async () => Number((await query(server.url, "select number from commits"))[0].number);
    const [{ data_directory: data }] = await query(server.url, "show data_directory");
    const before = await commits();
    await server.crash();
    execFileSync("cp", ["-a", data, `${data}.snapshot`]);
    await server.start();
    await expect.poll(commits).toBeGreaterThan(before + 3);
    expect(lines.join()).not.toContain("has lost");

    await server.crash();
    rmSync(data, { recursive: true });
    renameSync(`${data}.snapshot`, data);
    await server.start();
    expect((await pool.failed).message).toContain("has lost");
  },
);
