import { randomBytes } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf, SetupError } from "./errors.js";
import { secretKey } from "./settings/formats.js";

/** The path of a file in DATA_DIR, which is made, for its owner alone, if it is not there. */
export function dataFile(dataDir: string, name: string): string {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new SetupError(`DATA_DIR ${dataDir} cannot be used: ${messageOf(error)}.`);
  }
  return join(dataDir, name);
}

/** The secret key in a file of DATA_DIR, made the first time that it is asked for. */
export function loadOrCreateSecret(dataDir: string, name: string): Uint8Array {
  const path = dataFile(dataDir, name);
  if (!existsSync(path)) createOnce(path, `${randomBytes(32).toString("hex")}\n`);
  const key = secretKey.parse(readFileSync(path, "utf8").trim());
  if (!key) throw new SetupError(`${path} must hold ${secretKey.allowed}. Restore it, or delete it to get a new key.`);
  return key;
}

/** The file appears whole or not at all, and of two processes that start together, both get the first one's. */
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
