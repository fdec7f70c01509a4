import { AddressGuard } from "../base/address-guard.js";
import { systemClock } from "../base/clock.js";
import { dataFile, keptSecret } from "../base/data-dir.js";
import type { Limits } from "../base/limits.js";
import { createLogger, type Logger } from "../base/logger.js";
import { type Environment, readEnvironment } from "../base/settings/environment.js";
import { hostAndPort } from "../base/settings/formats.js";
import { Identity } from "../nostr/identity.js";
import { fastestSchnorr } from "../nostr/native-schnorr.js";
import { verifyEvent } from "../nostr/schnorr.js";
import { dialTrusted, guardedDial } from "../relay-client/dial.js";
import { SqliteDatabase } from "../store/sqlite.js";
import { type Access, openAccess, SUBMIT_REQUEST } from "./access.js";
import { serveGrpc } from "./grpc/server.js";
import { openPool } from "./pool.js";
import { type PoolSettings, poolSettings } from "./settings.js";

export interface StartPoolOptions {
  /** The settings. By default, the environment's and those in `.env`. */
  env?: Environment;
  log?: Logger;
  limits?: Partial<Limits>;
  /** Decides which of the addresses that strangers name may be dialled. */
  guard?: AddressGuard;
}

export interface RunningPool {
  /** The key under which it answers. */
  pubkey: string;
  /** The port that nodes join. */
  port: number;
  close(): Promise<void>;
}

/** Starts a pool in this process: its database, its relays and its gRPC port. */
export async function startPool(options: StartPoolOptions = {}): Promise<RunningPool> {
  return start(poolSettings(options.env ?? readEnvironment()), openAccess, options);
}

/** Starts a pool for the node with this token alone, on a loopback port that the system picks. */
export async function startEmbeddedPool(token: Uint8Array, options: StartPoolOptions): Promise<RunningPool> {
  const settings = { ...poolSettings(options.env ?? readEnvironment()), host: "127.0.0.1", port: 0 };
  const node = new Identity(token).pubkey;
  return start(settings, { allows: async (id, action) => action === SUBMIT_REQUEST || id === node }, options);
}

async function start(settings: PoolSettings, access: Access, options: StartPoolOptions): Promise<RunningPool> {
  const log = options.log ?? (await createLogger(settings.logLevel));
  const schnorr = await fastestSchnorr();
  const identity = new Identity(settings.secretKey ?? keptSecret(settings.dataDir, "pool.key"), schnorr);
  const pool = await openPool({
    database: new SqliteDatabase(dataFile(settings.dataDir, "pool.db"), systemClock),
    identity,
    urls: settings.relays,
    dial: dialTrusted,
    dialStranger: guardedDial(options.guard ?? new AddressGuard()),
    access,
    clock: systemClock,
    log,
    limits: options.limits,
    verify: (event) => verifyEvent(event, schnorr),
  });
  const server = await serveGrpc({ pool, access, log }, settings).catch(async (error: unknown) => {
    await pool.close();
    throw error;
  });
  const { pubkey } = identity;
  const address = hostAndPort(settings.host, server.port);
  log.info({ address, pubkey, relays: settings.relays, signatures: schnorr.name }, "The pool is ready.");
  return {
    pubkey,
    port: server.port,
    async close() {
      server.close();
      await pool.close();
    },
  };
}
