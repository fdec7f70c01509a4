import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { SetupError } from "openagents-node";

/** The variables that a program inherits. A list of what is allowed cannot miss a secret. */
const INHERITED = /^(PATH|HOME|USER|LANG|LC_\w+|TZ|TMPDIR|TEMP|SYSTEMROOT)$/i;

export type Variables = Readonly<Record<string, string>>;

const running = new Set<ChildProcessWithoutNullStreams>();

/**
 * Starts a program with no shell, in a process group of its own, so that Ctrl-C does not reach it while its job drains.
 * The whole group is killed when the program or this process exits.
 */
export function startProgram(program: string, args: readonly string[], env: Variables): ChildProcessWithoutNullStreams {
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  const child = spawn(program, args, { env: { ...Object.fromEntries(inherited), ...env }, detached: true });
  // A program may exit without reading its input.
  child.stdin.on("error", () => {});
  if (running.size === 0) process.on("exit", killAll);
  running.add(child);
  for (const event of ["exit", "error"]) child.on(event, () => killProgram(child));
  return child;
}

/** Kills a program, and every process that it has started in its group. */
export function killProgram(child: ChildProcessWithoutNullStreams): void {
  if (!running.delete(child)) return;
  if (running.size === 0) process.off("exit", killAll);
  try {
    if (child.pid) process.kill(-child.pid, "SIGKILL");
  } catch {
    // The group is empty already, or this is Windows, which has none.
    child.kill("SIGKILL");
  }
}

function killAll(): void {
  for (const child of running) killProgram(child);
}

/** Throws a SetupError unless the program can be run, so that no customer pays to find that out. */
export function checkProgram(program: string, env: Variables): void {
  const folders = /[\\/]/.test(program) ? ["."] : (env.PATH ?? process.env.PATH ?? "").split(delimiter);
  const paths = folders.flatMap((folder) => [resolve(folder, program), resolve(folder, `${program}.exe`)]);
  if (!paths.some(isExecutable)) {
    throw new SetupError(`The program ${program} was not found, or is not executable. Install it, or give its path.`);
  }
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
