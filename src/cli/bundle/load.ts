// An `import` of a built-in module evaluates all its lazy exports, which takes several milliseconds.
const { createHash } = process.getBuiltinModule("node:crypto");
const { existsSync, readFileSync, renameSync, rmSync, writeFileSync } = process.getBuiltinModule("node:fs");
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
  const source = readFileSync(BUNDLE);
  // V8 takes the bytecode of any source that has the same length.
  const digest = createHash("sha256").update(source).digest("hex").slice(0, 16);
  const cache = `${BUNDLE}.${command}-${process.version}-${process.arch}-${digest}.cache`;
  const cachedData = ifPossible(() => readFileSync(cache));
  const script = new Script(source.toString(), { filename: BUNDLE, cachedData });
  await script.runInThisContext()(createRequire(BUNDLE), BUNDLE).main();
  if ((cachedData && !script.cachedDataRejected) || process.exitCode) return;
  // Renaming keeps another run from reading half a file.
  const draft = `${BUNDLE}.${process.pid}.cache`;
  ifPossible(() => {
    try {
      writeFileSync(draft, script.createCachedData());
      renameSync(draft, cache);
    } finally {
      rmSync(draft, { force: true });
    }
  });
}

/** The bytecode may be missing or another user's, and the folder read-only. The source is then compiled each time. */
function ifPossible<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
