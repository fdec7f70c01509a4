import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dataFile, loadOrCreateSecret } from "../../base/data-dir.js";
import { messageOf } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { commonSettings } from "../../base/settings/common.js";
import { type Environment, setting } from "../../base/settings/environment.js";
import { hostAndPort, secretKey } from "../../base/settings/formats.js";

export const TOKEN_FILE = "admin.key";
const ADDRESS_FILE = "admin.json";
const LOOPBACK_OF: Readonly<Record<string, string>> = { "0.0.0.0": "127.0.0.1", "::": "::1" };

/** The content of admin.json, which a running pool writes to DATA_DIR so that commands can find it on any port. */
interface AdminAddress {
  address: string;
  /** The pool's certificate in PEM, if it uses TLS. */
  certificate?: string;
  /** The pool's working directory. */
  cwd: string;
}

/** Returns the admin token: POOL_ADMIN_TOKEN, or else the one in DATA_DIR, which is created on first use. */
export function adminToken(env: Environment): Uint8Array {
  return setting(env, "POOL_ADMIN_TOKEN", secretKey) ?? loadOrCreateSecret(commonSettings(env).dataDir, TOKEN_FILE);
}

/** Writes admin.json. Returns a function that removes it, unless another process has since replaced it. */
export function writeAdminAddress(
  dataDir: string,
  { host, port, tls }: { host: string; port: number; tls?: { certificate: Buffer } },
  log: Logger,
): () => void {
  const address = hostAndPort(LOOPBACK_OF[host] ?? host, port);
  const entry: AdminAddress = { address, certificate: tls?.certificate.toString(), cwd: process.cwd() };
  const path = join(dataDir, ADDRESS_FILE);
  try {
    const temporary = dataFile(dataDir, `${ADDRESS_FILE}.${process.pid}`);
    writeFileSync(temporary, JSON.stringify(entry), { mode: 0o600 });
    renameSync(temporary, path);
  } catch (error) {
    // A pool on PostgreSQL may have no disk to write to.
    log.warn(`Commands will need POOL_ADMIN_ADDRESS to find this pool: ${messageOf(error)}`);
  }
  return () => {
    if (readAdminAddress(dataDir)?.address === address) rmSync(path, { force: true });
  };
}

export function readAdminAddress(dataDir: string): AdminAddress | undefined {
  const path = join(dataDir, ADDRESS_FILE);
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
}
