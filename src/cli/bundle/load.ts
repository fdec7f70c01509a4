// An `import` of a built-in module evaluates all its lazy exports, which takes several milliseconds.
const { existsSync, readFileSync } = process.getBuiltinModule("node:fs");
const { createRequire } = process.getBuiltinModule("node:module");
const { fileURLToPath } = process.getBuiltinModule("node:url");
const { Script } = process.getBuiltinModule("node:vm");

/**
 * A customer's commands start once for each job, and would spend most of their time loading modules, so they run from
 * one file. It has its own copy of each class, so a command that loads a user's code must not be among them.
 */
const BUNDLED_COMMANDS = ["ask", "result", "claim", "discover"];

export const BUNDLE = fileURLToPath(new URL("built/commands.js", import.meta.url));
/** V8's bytecode for the bundle. Only the Node that made it can use it, and any other compiles the source. */
export const CODE_CACHE = `${BUNDLE}.${process.version}-${process.platform}-${process.arch}.cache`;

/** `tsc` alone makes no bundle, and the commands run as well without one. */
export function isBundled(command: string): boolean {
  return BUNDLED_COMMANDS.includes(command) && existsSync(BUNDLE);
}

export function compileBundle(cachedData?: Buffer): InstanceType<typeof Script> {
  return new Script(readFileSync(BUNDLE, "utf8"), { filename: BUNDLE, cachedData });
}

/** Runs the bundled command that the process's arguments name. */
export function runBundle(): Promise<void> {
  const script = compileBundle(existsSync(CODE_CACHE) ? readFileSync(CODE_CACHE) : undefined);
  return script.runInThisContext()(createRequire(BUNDLE), BUNDLE).main();
}
