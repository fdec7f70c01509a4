import { availableParallelism } from "node:os";
import { AddressGuard } from "../base/address-guard.js";
import { type Clock, systemClock } from "../base/clock.js";
import { loadOrCreateSecret } from "../base/data-dir.js";
import type { Limits } from "../base/limits.js";
import { createLogger, type Logger } from "../base/logger.js";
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
import { type Access, openAccess, SUBMIT_REQUEST } from "./allow-list/access.js";
import { AllowListFile } from "./allow-list/file.js";
import { AllowListService } from "./allow-list/service.js";
import { serveGrpc } from "./grpc/server.js";
import { type PortSettings, portSettings } from "./grpc/settings.js";
import { logJobs } from "./jobs/job-log.js";
import { openPool, type Pool } from "./pool.js";
import { type AllowListSource, poolSettings } from "./settings.js";

export interface StartPoolOptions {
  /** The settings. By default, the environment's and those in `.env`. */
  env?: Environment;
  log?: Logger;
  limits?: Partial<Limits>;
  /** Decides which of the addresses that strangers name may be dialled. */
  guard?: AddressGuard;
  /** Serves the dashboard and the probes, if the settings ask for them. */
  dashboard?: OpenDashboard;
}

export type OpenDashboard = (deps: DashboardDeps, env: Environment) => Promise<Dashboard | undefined>;

export interface DashboardDeps {
  pool: Pool;
  secretKey: Uint8Array;
  clock: Clock;
  log: Logger;
}

export interface Dashboard {
  /** The page's address, with its token. */
  link?: string;
  close(): void;
}

export interface RunningPool {
  /** The key under which it answers. */
  pubkey: string;
  /** The port that nodes join. */
  port: number;
  admin: Admin;
  /** The link that opens its dashboard. */
  dashboard?: string;
  close(): Promise<void>;
}

/** Starts a pool in this process: its database, its relays and its gRPC port. */
export async function startPool(options: StartPoolOptions = {}): Promise<RunningPool> {
  const env = options.env ?? readEnvironment();
  return start(env, portSettings(env), options);
}

/** Starts a pool for the node with this token alone, on a loopback port that the system picks. */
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
  const log = options.log ?? (await createLogger(settings.logLevel));
  const schnorr = await fastestSchnorr();
  const secretKey = settings.secretKey ?? loadOrCreateSecret(settings.dataDir, "pool.key");
  const identity = new Identity(secretKey, schnorr);
  const listed = openAllowList(settings.allowList, log);
  const access: Access = {
    async allows(id, action) {
      // The pool is the customer of its own nodes' sub-jobs.
      if (action === SUBMIT_REQUEST) return id === identity.pubkey || listed.allows(id, action);
      return onlyNode ? id === onlyNode : listed.allows(id, action);
    },
  };
  const token = adminToken(env);
  const database = await openDatabase(settings.databaseUrl, settings.dataDir, systemClock, log);
  const pool = await openPool({
    database,
    identity,
    thread: schnorr === wasmSchnorr && availableParallelism() > 1 ? new SigningThread(identity, secretKey) : undefined,
    urls: settings.relays,
    webhooks: settings.webhooks,
    dial: dialTrusted,
    dialStranger: guardedDial(options.guard ?? new AddressGuard()),
    access,
    clock: systemClock,
    log,
    limits: options.limits,
    verify: (event) => verifyEvent(event, schnorr),
  });
  logJobs(pool.writer, log);
  const deps = { pool, database, adminToken: token, access, clock: systemClock, log };
  const server = await serveGrpc(deps, listening).catch(async (error: unknown) => {
    await pool.close();
    throw error;
  });
  const dashboard = await options
    .dashboard?.({ pool, secretKey, clock: systemClock, log }, env)
    .catch(async (error: unknown) => {
      server.close();
      await pool.close();
      throw error;
    });
  const { pubkey } = identity;
  const address = hostAndPort(listening.host, server.port);
  const removeContact = writeAdminAddress(settings.dataDir, { ...listening, port: server.port }, log);
  log.info({ address, pubkey, relays: settings.relays, signatures: schnorr.name }, "The pool is ready.");
  return {
    pubkey,
    port: server.port,
    admin: pool.admin,
    dashboard: dashboard?.link,
    async close() {
      removeContact();
      dashboard?.close();
      server.close();
      await pool.close();
    },
  };
}

function openAllowList(source: AllowListSource | undefined, log: Logger): Access {
  if (!source) return openAccess;
  return "url" in source
    ? new AllowListService(source.url, systemClock, log)
    : new AllowListFile(source.path, systemClock, log);
}
