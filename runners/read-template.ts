import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

/** Reads a request template from the package's templates/ folder. */
export function readTemplate(name: string): string {
  return readFileSync(createRequire(import.meta.url).resolve(`openagents-node/templates/${name}.mustache`), "utf8");
}
