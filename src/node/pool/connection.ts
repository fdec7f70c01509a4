import { loadOrCreateSecret } from "../../base/data-dir.js";
import type { Logger } from "../../base/logger.js";
import type { Environment } from "../../base/settings/environment.js";
import { PoolChannel, type PoolEndpoint } from "../../rpc/channel.js";
import type { Connector } from "../../rpc/connector.js";
import { connectorByGrpc } from "../../rpc/connector-client.js";
import type { Connect } from "../../rpc/stream.js";
import { connectByGrpc } from "../../rpc/stream-client.js";
import { startPoolThread } from "./embedded-pool.js";
import { keepAliveThread, type StartKeepAlive } from "./keep-alive-thread.js";

export interface ConnectionSettings {
  /** Where the pool is, or `embedded` for one that runs in this process. */
  pool: "embedded" | Omit<PoolEndpoint, "token">;
  /** The node's secret. By default, one is generated and kept in `dataDir`. */
  token?: Uint8Array;
  dataDir: string;
  /** For how many milliseconds the event loop may be blocked before the process is ended, unless a run may take longer. */
  stuckAfter: number;
}

/** A node's gRPC channel to its pool. */
export interface PoolConnection {
  address: string;
  /** Opens a job stream. */
  connect: Connect;
  startKeepAlive: StartKeepAlive;
  /** Makes all other calls. */
  connector: Connector;
  token: Uint8Array;
  /** Resolves if the embedded pool stops by itself. */
  failed?: Promise<Error>;
  close(): Promise<void>;
}

/**
 * Creates the channel to the pool, and first starts the pool if it is embedded. That logs to `poolLog`, or else to
 * stderr.
 */
export async function openPoolConnection(
  settings: ConnectionSettings,
  env: Environment,
  log: Logger,
  poolLog?: Logger,
): Promise<PoolConnection> {
  const { pool, dataDir } = settings;
  const token = settings.token ?? loadOrCreateSecret(dataDir, tokenFileOf(pool));
  if (pool !== "embedded") return connectionTo({ ...pool, token }, settings, log);

  const { port, dashboard, failed, close } = await startPoolThread(token, env, poolLog);
  if (dashboard) log.info(`The dashboard is at ${dashboard}`);
  return { ...connectionTo({ addresses: [`127.0.0.1:${port}`], token }, settings, log, close), failed };
}

/** A pool sees the token and could impersonate the node with it, so the node keeps a separate token for each pool. */
export function tokenFileOf(pool: ConnectionSettings["pool"]): string {
  return `node-${pool === "embedded" ? pool : pool.addresses[0]?.replace(/[^\w.-]/g, "_")}.key`;
}

function connectionTo(
  endpoint: PoolEndpoint,
  { stuckAfter }: ConnectionSettings,
  log: Logger,
  closePool?: () => Promise<void>,
): PoolConnection {
  const channel = new PoolChannel(endpoint);
  return {
    address: endpoint.addresses.join(", "),
    connect: connectByGrpc(channel),
    startKeepAlive: keepAliveThread(endpoint, stuckAfter, log),
    connector: connectorByGrpc(channel),
    token: endpoint.token,
    async close() {
      channel.close();
      await closePool?.();
    },
  };
}
