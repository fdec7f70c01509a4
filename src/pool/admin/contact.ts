import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dataFile, keptSecret } from "../../base/data-dir.js";
import { commonSettings } from "../../base/settings/common.js";
import { type Environment, setting } from "../../base/settings/environment.js";
import { secretKey } from "../../base/settings/formats.js";

export const TOKEN_FILE = "admin.key";
export const CONTACT_FILE = "admin.json";

/** What a running pool leaves in DATA_DIR, so that commands find it whichever port it has. */
export interface Contact {
  address: string;
  /** The pool's own, in PEM, if it speaks TLS. */
  certificate?: string;
  /** The folder that it was started in. */
  cwd: string;
}

/** The operator's token, made the first time that it is asked for. */
export function adminToken(env: Environment): Uint8Array {
  return setting(env, "POOL_ADMIN_TOKEN", secretKey) ?? keptSecret(commonSettings(env).dataDir, TOKEN_FILE);
}

/** Gives what removes it again, unless another process has left its own since. */
export function leaveContact(dataDir: string, contact: Contact): () => void {
  const path = dataFile(dataDir, CONTACT_FILE);
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, JSON.stringify(contact), { mode: 0o600 });
  renameSync(draft, path);
  return () => {
    if (contactIn(dataDir)?.address === contact.address) rmSync(path, { force: true });
  };
}

export function contactIn(dataDir: string): Contact | undefined {
  const path = join(dataDir, CONTACT_FILE);
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
}
