import { randomBytes } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf, SetupError } from "./errors.js";
import { secretKey } from "./settings/formats.js";

/** Returns the path of a file in DATA_DIR. If the folder is missing, it is created so that only its owner can read it. */
export function dataFile(dataDir: string, name: string): string {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new SetupError(`DATA_DIR ${dataDir} cannot be used: ${messageOf(error)}.`);
  }
  return join(dataDir, name);
}

/** Reads a secret key from a file in DATA_DIR, and first creates the file with a random key if it is missing. */
export function loadOrCreateSecret(dataDir: string, name: string): Uint8Array {
  const path = dataFile(dataDir, name);
  if (!existsSync(path)) createOnce(path, `${randomBytes(32).toString("hex")}\n`);
  const key = secretKey.parse(readFileSync(path, "utf8").trim());
  if (!key) throw new SetupError(`${path} must hold ${secretKey.allowed}. Restore it, or delete it to get a new key.`);
  return key;
}

/** Creates a file atomically. If two processes do so at once, the first one's content stays and both read that. */
function createOnce(path: string, content: string): void {
  const temporary = `${path}.${randomBytes(6).toString("hex")}`;
  try {
    writeFileSync(temporary, content, { mode: 0o600, flush: true });
    linkSync(temporary, path);
  } catch (error) {
    if (!existsSync(path)) throw new SetupError(`Cannot write ${path}: ${messageOf(error)}. Check DATA_DIR.`);
  } finally {
    rmSync(temporary, { force: true });
  }
}
