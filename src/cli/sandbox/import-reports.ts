import { writeSync } from "node:fs";
import type { LoadHook } from "node:module";
import { fileURLToPath } from "node:url";

/** The pipe on which a watched node tells the sandbox what it imports, one path a line. */
export const IMPORTS_FD = 4;

/** The write is synchronous, so that the path arrives even if loading that file crashes the process. */
export function reportImport(path: string): void {
  if (!/[\\/]node_modules[\\/]/.test(path)) writeSync(IMPORTS_FD, `${path}\n`);
}

/** A hook for `module.register`, which reports the ES modules that Node loads itself. */
export const load: LoadHook = (url, context, nextLoad) => {
  if (url.startsWith("file:")) reportImport(fileURLToPath(url));
  return nextLoad(url, context);
};
