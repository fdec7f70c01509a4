import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf, SetupError } from "../base/errors.js";
import { pageFiles } from "../dashboard/assets.js";
import { CONFIG_FILE, type StorefrontConfig } from "./config.js";

/** Returns the texts of a storefront's files, by name. */
export function siteFiles(config: StorefrontConfig): Map<string, string> {
  return pageFiles("storefront").set(CONFIG_FILE, `${JSON.stringify(config, null, 2)}\n`);
}

/** Writes a storefront into a folder, and returns the files' names. It replaces no files but an earlier storefront's. */
export function writeSite(dir: string, config: StorefrontConfig): string[] {
  const files = siteFiles(config);
  try {
    mkdirSync(dir, { recursive: true });
    const taken = readdirSync(dir).find((name) => files.has(name));
    if (taken && !existsSync(join(dir, CONFIG_FILE))) throw new Error(`It has another site's ${taken}.`);
    for (const [name, text] of files) writeFileSync(join(dir, name), text);
  } catch (cause) {
    throw new SetupError(`The storefront cannot be written to ${dir}. ${messageOf(cause)}`, { cause });
  }
  return [...files.keys()];
}
