// A running agent holds its SQLite file exclusively, so `status` and `log` ask it over loopback. The address has a
// random path as its secret, and is in a file that only the agent's user can read.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { AgentRuntime } from "../../agent/agent-runtime.js";
import { isExpired } from "../../agent/engine/approval.js";
import type { LogEntry } from "../../agent/store/action-log.js";
import { AgentStore } from "../../agent/store/agent-store.js";
import { SECOND, systemClock } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { silentLogger } from "../../base/logger.js";
import { commonSettings } from "../../base/settings/common.js";
import { readEnvironment } from "../../base/settings/environment.js";
import { localAgentKey } from "./keys.js";

/** Amounts are in millisats. */
export interface AgentState {
  pubkey: string;
  running: boolean;
  budget: number;
  spent: number;
  left: number;
  waiting: LogEntry[];
  log: LogEntry[];
}

export async function serveState({ pubkey, settings, lifecycle }: AgentRuntime): Promise<void> {
  const { store } = lifecycle.services;
  await store.values.set("budget", settings.policy.msatsPerDay);
  const secret = `/${randomBytes(32).toString("hex")}`;
  const server = createServer(({ url = "" }, response) => {
    const [path, limit] = url.split("?limit=");
    if (path !== secret) return void response.writeHead(404).end();
    stateIn(store, pubkey, Number(limit)).then(
      (state) => response.end(JSON.stringify({ ...state, running: true })),
      () => response.writeHead(503).end(),
    );
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const file = pathOf(settings.dataDir, pubkey, "address");
  writeFileSync(file, `http://127.0.0.1:${(server.address() as AddressInfo).port}${secret}`, { mode: 0o600 });
  process.once("exit", () => rmSync(file, { force: true }));
}

/** Asks the running agent or, if none answers, reads its file. `limit` is the number of log entries. */
export async function readState(limit: number): Promise<AgentState> {
  const env = readEnvironment();
  const [pubkey, { dataDir }] = [localAgentKey(env), commonSettings(env)];
  const [address, database] = [pathOf(dataDir, pubkey, "address"), pathOf(dataDir, pubkey, "db")];
  if (existsSync(address)) {
    const url = `${readFileSync(address, "utf8")}?limit=${limit}`;
    const response = await fetch(url, { signal: AbortSignal.timeout(10 * SECOND) }).catch(() => undefined);
    if (response?.ok) return (await response.json()) as AgentState;
  }
  if (!existsSync(database)) throw new SetupError(`The agent ${pubkey} has not run in ${dataDir}. Check DATA_DIR.`);
  const store = await AgentStore.open(database, systemClock, silentLogger);
  return stateIn(store, pubkey, limit).finally(() => store.close());
}

async function stateIn({ values, log }: AgentStore, pubkey: string, limit: number): Promise<AgentState> {
  const [budget = 0, spent = 0] = [await values.get<number>("budget"), await values.get<number>("spent")];
  const now = systemClock.now();
  const waiting = (await log.list({ status: "waiting" })).filter((entry) => !isExpired(entry, now));
  const entries = (await log.list({ limit })).map(
    (entry): LogEntry =>
      isExpired(entry, now) ? { ...entry, status: "refused", reason: "The owner did not answer within a day." } : entry,
  );
  return { pubkey, running: false, budget, spent, left: Math.max(0, budget - spent), waiting, log: entries };
}

function pathOf(dataDir: string, pubkey: string, ending: string): string {
  return join(dataDir, `agent-${pubkey.slice(0, 16)}.${ending}`);
}
