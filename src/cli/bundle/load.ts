// An `import` of a built-in module evaluates all its lazy exports, which takes several milliseconds.
const { existsSync, readFileSync, renameSync, writeFileSync } = process.getBuiltinModule("node:fs");
const { createRequire } = process.getBuiltinModule("node:module");
const { fileURLToPath } = process.getBuiltinModule("node:url");
const { Script } = process.getBuiltinModule("node:vm");

/**
 * A customer's commands start once for each job, and would spend most of their time loading modules, so they run from
 * one file. It has its own copy of each class, so a command that loads a user's code must not be among them.
 */
const BUNDLED_COMMANDS = ["ask", "result", "claim", "discover"];

export const BUNDLE = fileURLToPath(new URL("built/commands.js", import.meta.url));

/** `tsc` alone makes no bundle, and the commands run as well without one. */
export function isBundled(command: string): boolean {
  return BUNDLED_COMMANDS.includes(command) && existsSync(BUNDLE);
}

/**
 * Runs a bundled command. After its first success, V8's bytecode for all that it ran is stored beside the bundle, and
 * later runs start from that.
 */
export async function runBundle(command: string): Promise<void> {
  const cache = `${BUNDLE}.${command}-${process.version}-${process.arch}.cache`;
  const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
  const script = new Script(readFileSync(BUNDLE, "utf8"), { filename: BUNDLE, cachedData });
  await script.runInThisContext()(createRequire(BUNDLE), BUNDLE).main();
  if ((cachedData && !script.cachedDataRejected) || process.exitCode) return;
  try {
    // Renaming keeps another run from reading half a file.
    const draft = `${BUNDLE}.${process.pid}.cache`;
    writeFileSync(draft, script.createCachedData());
    renameSync(draft, cache);
  } catch {
    // The package's folder may be read-only. Each run then compiles the source.
  }
}
