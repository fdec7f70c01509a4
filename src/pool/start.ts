import { availableParallelism } from "node:os";
import { AddressGuard } from "../base/address-guard.js";
import { systemClock } from "../base/clock.js";
import { createLogger } from "../base/create-logger.js";
import { loadOrCreateSecret } from "../base/data-dir.js";
import type { SetupError } from "../base/errors.js";
import { guardedFetch } from "../base/guarded-fetch.js";
import type { Limits } from "../base/limits.js";
import type { Logger } from "../base/logger.js";
import { type Environment, readEnvironment } from "../base/settings/environment.js";
import { hostAndPort } from "../base/settings/formats.js";
import { Identity } from "../nostr/identity.js";
import { fastestSchnorr } from "../nostr/native-schnorr.js";
import { verifyEvent, wasmSchnorr } from "../nostr/schnorr.js";
import { SigningThread } from "../nostr/signing-thread.js";
import { dialTrusted, guardedDial } from "../relay-client/dial.js";
import { openDatabase } from "../store/drivers/open-database.js";
import { adminToken, writeAdminAddress } from "./admin/address-file.js";
import type { Admin } from "./admin/admin.js";
import type { OpenDashboard } from "./admin/dashboard-hook.js";
import { type Access, openAccess, SUBMIT_REQUEST } from "./allow-list/access.js";
import { AllowListFile } from "./allow-list/file.js";
import { AllowListService } from "./allow-list/service.js";
import { fileSettings } from "./files/settings.js";
import { serveGrpc } from "./grpc/server.js";
import { type PortSettings, portSettings } from "./grpc/settings.js";
import { logJobs } from "./jobs/job-log.js";
import { openPool, type PoolOptions } from "./pool.js";
import { type AllowListSource, poolSettings } from "./settings.js";

/**
 * Options for `startPool`.
 *
 * @example
 * ```ts
 * import { type StartPoolOptions, startPool } from "openagents-node/pool";
 *
 * const options: StartPoolOptions = {
 *   env: { NOSTR_RELAYS: "wss://relay.example.com", DATA_DIR: "./data" },
 *   limits: { openJobs: 1000 },
 * };
 * await startPool(options);
 * ```
 */
export interface StartPoolOptions {
  /** The pool's settings, by name. The default is the process's environment together with `.env`. */
  env?: Environment;
  /** Where to log. The default is a logger at `LOG_LEVEL`. */
  log?: Logger;
  /** Overrides some of the pool's limits. */
  limits?: Partial<Limits>;
  /** Decides which addresses named by customers and nodes may be dialled. By default, only public ones. */
  guard?: AddressGuard;
  /** @internal */
  lnurlFetch?: PoolOptions["lnurlFetch"];
  /** Pass `openDashboard` to serve the dashboard and the probes, on the ports that the settings name. */
  dashboard?: OpenDashboard;
}

/** A pool that `startPool` has started. */
export interface RunningPool {
  /** The pool's public key, in hex. Customers address their requests to it. */
  pubkey: string;
  /** The gRPC port that nodes connect to. */
  port: number;
  /** @internal */
  admin: Admin;
  /** The dashboard's URL, with its token, if the dashboard is on. */
  dashboard?: string;
  /**
   * Resolves if the pool has stopped by itself, because one that started earlier has its key and another database,
   * or because PostgreSQL has lost its commits.
   */
  failed: Promise<SetupError>;
  /** Stops the pool. Open jobs and unsent events stay in its database, and continue after the next start. */
  close(): Promise<void>;
}

/**
 * Starts a pool in this process: opens its database, and listens for nodes on its gRPC port. Rejects with a
 * `SetupError` if a setting is wrong.
 *
 * @example
 * ```ts
 * import { startPool } from "openagents-node/pool";
 *
 * const pool = await startPool({ env: { NOSTR_RELAYS: "wss://relay.example.com" } });
 * console.log(`Pool ${pool.pubkey} listens on port ${pool.port}.`);
 * await pool.close();
 * ```
 */
export async function startPool(options: StartPoolOptions = {}): Promise<RunningPool> {
  const env = options.env ?? readEnvironment();
  return start(env, portSettings(env), options);
}

/**
 * Starts a pool that only the node with this token may join, on a loopback port that the system picks.
 *
 * @internal
 */
export async function startEmbeddedPool(token: Uint8Array, options: StartPoolOptions): Promise<RunningPool> {
  return start(options.env ?? readEnvironment(), { host: "127.0.0.1", port: 0 }, options, new Identity(token).pubkey);
}

async function start(
  env: Environment,
  listening: PortSettings,
  options: StartPoolOptions,
  onlyNode?: string,
): Promise<RunningPool> {
  const settings = poolSettings(env);
  const { own, ...files } = fileSettings(env);
  const guard = options.guard ?? new AddressGuard();
  const log = options.log ?? (await createLogger(settings.logLevel));
  const schnorr = await fastestSchnorr();
  const secretKey = settings.secretKey ?? loadOrCreateSecret(settings.dataDir, "pool.key");
  const identity = new Identity(secretKey, schnorr);
  const allowList = openAllowList(settings.allowList, log);
  const access: Access = {
    async allows(id, action) {
      // The pool signs its nodes' sub-jobs, so it is always allowed as a customer.
      if (action === SUBMIT_REQUEST) return id === identity.pubkey || allowList.allows(id, action);
      return onlyNode ? id === onlyNode : allowList.allows(id, action);
    },
  };
  const token = adminToken(env);
  const fileServer = own && (await (await import("./files/server.js")).listenForFiles(own));
  const closeFileServer = (error: unknown): never => {
    fileServer?.close();
    throw error;
  };
  const database = await openDatabase(settings.databaseUrl, settings.dataDir, systemClock, log).catch(closeFileServer);
  const pool = await openPool({
    database,
    identity,
    thread: schnorr === wasmSchnorr && availableParallelism() > 1 ? new SigningThread(identity, secretKey) : undefined,
    urls: settings.relays,
    webhooks: settings.webhooks,
    contextVm: settings.contextVm,
    dial: dialTrusted,
    dialStranger: guardedDial(guard),
    files: { ...files, ownUrl: fileServer?.url, fetchStranger: guardedFetch(guard) },
    lnurlFetch: options.lnurlFetch ?? guardedFetch(options.guard ?? new AddressGuard()),
    access,
    clock: systemClock,
    log,
    limits: options.limits,
    verify: (event) => verifyEvent(event, schnorr),
  }).catch(closeFileServer);
  fileServer?.serve(pool.serveFiles);
  logJobs(pool.writer, log);
  const { pubkey, store, relays, writer, sessions, connector, admin, refunds } = pool;
  const deps = { sessions, connector, admin, refunds, database, adminToken: token, access, clock: systemClock, log };
  const server = await serveGrpc(deps, listening).catch(async (error: unknown) => {
    await pool.close();
    return closeFileServer(error);
  });
  const dashboard = await options
    .dashboard?.({ pubkey, secretKey, admin, store, relays, writer, clock: systemClock, log }, env)
    .catch(async (error: unknown) => {
      server.close();
      await pool.close();
      return closeFileServer(error);
    });
  const address = hostAndPort(listening.host, server.port);
  const removeAddressFile = writeAdminAddress(settings.dataDir, { ...listening, port: server.port }, log);
  log.info(
    { address, pubkey, relays: settings.relays, files: fileServer?.url, signatures: schnorr.name },
    "The pool is ready.",
  );
  async function shutDown(): Promise<void> {
    removeAddressFile();
    dashboard?.close();
    fileServer?.close();
    server.close();
    await pool.close();
  }
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closed ??= shutDown();
    return closed;
  };
  const failed = pool.objection.then(async (error) => {
    log.error(error.message);
    await close();
    return error;
  });
  return {
    pubkey,
    port: server.port,
    admin,
    dashboard: dashboard?.link,
    failed,
    close,
  };
}

function openAllowList(source: AllowListSource | undefined, log: Logger): Access {
  if (!source) return openAccess;
  return "url" in source
    ? new AllowListService(source.url, systemClock, log)
    : new AllowListFile(source.path, systemClock, log);
}
