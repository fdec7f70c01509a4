import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { type JobRunner, NodeConfig, OpenAgentsNode } from "../../src/index.js";
import { startPool } from "../../src/pool/index.js";
import { PoolChannel } from "../../src/rpc/channel.js";
import { connectorByGrpc } from "../../src/rpc/connector-client.js";
import { startNetwork, type TestNetworkOptions } from "../../src/testing/index.js";
import { Customer } from "./customer.js";

export function scratchDir() {
  const dir = mkdtempSync(join(tmpdir(), "openagents-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** A logger that keeps its lines. TEST_LOG=1 prints them too. */
export function recordingLog() {
  const lines: string[] = [];
  const write = (line: string) => {
    lines.push(line);
    if (process.env.TEST_LOG) process.stderr.write(line);
  };
  return { lines, log: pino({ level: "debug", base: null }, { write }) };
}

/** A node that is stopped when the test ends. */
export function makeNode(...runners: JobRunner[]) {
  const node = new OpenAgentsNode(new NodeConfig({ meta: { name: "Test", description: "For tests", version: "1" } }));
  for (const runner of runners) node.registerRunner(runner);
  onTestFinished(() => node.stop(0));
  return node;
}

/**
 * Returns a `PoolConnector` client for the pool on this port, as the node with this token. It closes when the test
 * ends.
 */
export function connectorAt(port: number, token: Uint8Array = randomBytes(32)) {
  const channel = new PoolChannel({ addresses: [`127.0.0.1:${port}`], token });
  onTestFinished(() => channel.close());
  return connectorByGrpc(channel);
}

/** Starts a relay, a pool and a customer in this process, on loopback. They stop when the test ends. */
export async function startRig(options: TestNetworkOptions = {}) {
  const poolLog = recordingLog();
  const network = await startNetwork({ log: poolLog.log, ...options });
  onTestFinished(network.close);
  const { relay, pool, dataDir } = network;

  async function join(runners: JobRunner[], env = {}) {
    const { log, lines } = recordingLog();
    const node = makeNode(...runners);
    await network.start(node, { env, log });
    return { node, lines };
  }

  let current = pool;
  /** Stops the pool, and returns another that it starts on its port and its data once `meanwhile` is done. */
  async function restart(meanwhile: () => unknown) {
    await current.close();
    await meanwhile();
    const again = await startPool({
      log: poolLog.log,
      ...options,
      env: { DATA_DIR: dataDir, NOSTR_RELAYS: relay.url, ...options.env, POOL_GRPC_BINDING_PORT: `${pool.port}` },
    });
    onTestFinished(() => again.close());
    current = again;
    return again;
  }

  const connector = (token?: Uint8Array) => connectorAt(pool.port, token);
  const customer = await Customer.connect(relay.url);
  return { network, relay, pool, dataDir, poolLines: poolLog.lines, join, restart, connector, customer };
}
