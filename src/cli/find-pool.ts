import { existsSync, lstatSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SetupError } from "../base/errors.js";
import { tlsIdentity } from "../base/settings/certificates.js";
import { commonSettings } from "../base/settings/common.js";
import { type Environment, readEnvironment, setting } from "../base/settings/environment.js";
import { secretKey, text } from "../base/settings/formats.js";
import { poolSetting } from "../node/settings.js";
import { adminToken, readAdminAddress, TOKEN_FILE } from "../pool/admin/address-file.js";
import type { RemotePool } from "../pool/grpc/remote-pool.js";
import type { PoolEndpoint } from "../rpc/channel.js";
import { printProgress } from "./output.js";

export const SANDBOX_PREFIX = "openagents-sandbox-";

export interface FoundPool {
  pool: RemotePool;
  /** The settings that led to the pool. For a sandbox they are the sandbox's, not the user's. */
  env: Environment;
}

/** Runs `work` with a connection to the operator's running pool. Throws a SetupError if there is none. */
export async function withPool(work: (pool: RemotePool, env: Environment) => Promise<void>): Promise<void> {
  const env = readEnvironment();
  const found = await findPool(env);
  if (!found) {
    throw new SetupError(
      `No pool is running with the DATA_DIR ${commonSettings(env).dataDir}. Start it, or set DATA_DIR to its folder. ` +
        "For a pool on another machine, set POOL_ADMIN_ADDRESS and POOL_ADMIN_TOKEN.",
    );
  }
  await work(found.pool, found.env).finally(() => found.pool.close());
}

/**
 * Connects to the pool at POOL_ADMIN_ADDRESS, or else the one running in DATA_DIR, or else that of a sandbox that was
 * started in the current folder.
 */
export async function findPool(env: Environment): Promise<FoundPool | undefined> {
  const { RemotePool } = await import("../pool/grpc/remote-pool.js");
  const endpoint = setting(env, "POOL_ADMIN_ADDRESS", text) ? namedEndpoint(env) : localEndpoint(env);
  if (endpoint) return { pool: await RemotePool.connect(endpoint), env };
  for (const DATA_DIR of sandboxes().filter((path) => readAdminAddress(path)?.cwd === process.cwd())) {
    const sandbox = localEndpoint({ DATA_DIR });
    // A sandbox that was killed leaves its folder behind, so a failed connection is skipped.
    const pool = sandbox && (await RemotePool.connect(sandbox).catch(() => undefined));
    if (!pool) continue;
    printProgress("This is the pool of the sandbox.");
    return { pool, env: { DATA_DIR } };
  }
  return undefined;
}

function namedEndpoint(env: Environment): PoolEndpoint | undefined {
  const place = poolSetting(env, "POOL_ADMIN_ADDRESS");
  return place === "embedded" ? localEndpoint(env) : { ...place, token: tokenOf(env) };
}

function localEndpoint(env: Environment): PoolEndpoint | undefined {
  const contact = readAdminAddress(commonSettings(env).dataDir);
  if (!contact) return undefined;
  const { address, certificate } = contact;
  const tls = certificate
    ? { ca: Buffer.from(certificate), pinned: true, ...tlsIdentity(env, "NODE_CRT", "NODE_KEY") }
    : undefined;
  return { addresses: [address], tls, token: tokenOf(env) };
}

/** Returns the operator's token. It must already exist: one that was created here would be unknown to every pool. */
function tokenOf(env: Environment): Uint8Array {
  const path = join(commonSettings(env).dataDir, TOKEN_FILE);
  if (setting(env, "POOL_ADMIN_TOKEN", secretKey) || existsSync(path)) return adminToken(env);
  throw new SetupError(
    `POOL_ADMIN_TOKEN is not set, and there is no ${path}. Set it as the pool has it, or to what ${TOKEN_FILE} in ` +
      "the pool's DATA_DIR holds.",
  );
}

/**
 * Returns the data folders of all sandboxes, the newest first. Only this user's count, since anyone can create a folder
 * in the temporary directory.
 */
export function sandboxes(): string[] {
  const folders = readdirSync(tmpdir())
    .filter((name) => name.startsWith(SANDBOX_PREFIX))
    .map((name) => join(tmpdir(), name))
    .flatMap((path) => {
      const stats = lstatSync(path, { throwIfNoEntry: false });
      const ours = stats && stats.uid === (process.getuid?.() ?? stats.uid);
      return ours ? [{ path, made: stats.birthtimeMs }] : [];
    });
  return folders.sort((a, b) => b.made - a.made).map(({ path }) => path);
}
