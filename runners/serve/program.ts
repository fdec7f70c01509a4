import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { Writable } from "node:stream";
import { memoryDirOf, type RunnerHost, SetupError } from "openagents-node";

/** The variables that a program inherits. A list of what is allowed cannot miss a secret. */
const INHERITED =
  /^(PATH|HOME|USER|LANG|LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME)|TZ|TMPDIR|TEMP|SYSTEMROOT)$/i;

export type Variables = Readonly<Record<string, string>>;

const running = new Set<ChildProcessWithoutNullStreams>();
let watchdog: Writable | undefined;

/**
 * Starts a program with no shell, in a process group of its own, so that Ctrl-C does not reach it while its job drains.
 * The whole group is killed when the program or this process ends.
 */
export function startProgram(program: string, args: readonly string[], env: Variables): ChildProcessWithoutNullStreams {
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  watchdog ??= startWatchdog();
  const child = spawn(program, args, { env: { ...Object.fromEntries(inherited), ...env }, detached: true });
  // A program may exit without reading its input.
  child.stdin.on("error", () => {});
  if (running.size === 0) process.on("exit", killAll);
  running.add(child);
  updateWatchdog();
  for (const event of ["exit", "error"]) child.on(event, () => killProgram(child));
  return child;
}

/** Returns the variables that tell a program where to put its temporary files, if a folder is given. */
export function temporaryIn(folder: string | undefined): Variables {
  if (!folder) return {};
  // Java reads none of the usual variables.
  return { TMPDIR: folder, TEMP: folder, TMP: folder, JAVA_TOOL_OPTIONS: `"-Djava.io.tmpdir=${folder}"` };
}

/** Returns the folder in memory that a node of this process would use, for a program that starts before it. */
export function defaultMemoryDir(): string | undefined {
  return memoryDirOf(process.env);
}

/**
 * Returns the node's folder in memory, or throws a SetupError. Any program may write its input to a temporary file, and
 * many fall back to the disk if they are given no folder that they can use.
 */
export function requireMemoryDir(node: RunnerHost, runner: string): string {
  const folder = node.getMemoryDir();
  if (folder) return folder;
  throw new SetupError(
    `The runner "${runner}" starts a program, whose temporary files may hold an encrypted job's text, and this machine ` +
      "has no folder in memory for them. Set NODE_MEMORY_DIR to a folder on a RAM disk.",
  );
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
  updateWatchdog();
}

/**
 * Starts a shell that kills the running groups if this process ends with no `exit` event, as on SIGKILL or SIGHUP. Each
 * line of its input lists them, and that input ends however this process does.
 */
function startWatchdog(): Writable {
  const script = `trap '' HUP INT TERM; while read -r line; do groups=$line; done; kill -s KILL -- $groups`;
  const options = { detached: true, cwd: "/", env: {} };
  const shell = spawn("/bin/sh", ["-c", script], { ...options, stdio: ["pipe", "ignore", "ignore"] });
  // Windows has no such shell.
  shell.on("error", () => {}).unref();
  return shell.stdin.on("error", () => {});
}

function updateWatchdog(): void {
  watchdog?.write(`${[...running].flatMap(({ pid }) => (pid ? -pid : [])).join(" ")}\n`);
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
