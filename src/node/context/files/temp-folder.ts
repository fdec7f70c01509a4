import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtemp, readdir, rm, stat, utimes } from "node:fs/promises";
import { join, resolve } from "node:path";
import { type Clock, DAY, HOUR, repeat } from "../../../base/clock.js";

const PREFIX = "openagents-job-";
/** Starts the name of each folder of this process, and of no other. */
const OWN_PREFIX = `${PREFIX}${randomUUID().slice(-12)}-`;
/** A folder in use is touched every hour, so one this old was left by a process that crashed. */
const ABANDONED_AFTER = 2 * DAY;
/** The start of the paths that a watchdog already covers. */
const watched = new Set<string>();

/** A temporary folder of one run or one served program, which only this user can read. It is made on first use. */
export class TempFolder {
  readonly #parent: () => string;
  #path?: Promise<string>;
  #removed = false;
  #timer?: NodeJS.Timeout;

  /** `parent` returns the folder to make it in. If that throws, so does each use. */
  constructor(parent: () => string) {
    this.#parent = parent;
  }

  async path(): Promise<string> {
    if (this.#removed) throw new Error("The run is over, and its temporary folder has been removed.");
    this.#path ??= create(this.#parent());
    this.#timer ??= setInterval(() => this.#touch().catch(() => {}), HOUR).unref();
    return this.#path;
  }

  /** Returns an unused path in the folder. */
  async newFile(extension = ""): Promise<string> {
    return join(await this.path(), randomUUID() + extension);
  }

  async remove(): Promise<void> {
    this.#removed = true;
    clearInterval(this.#timer);
    if (this.#path) await rm(await this.#path, { recursive: true, force: true, maxRetries: 3 });
  }

  async #touch(): Promise<void> {
    await utimes(await this.path(), new Date(), new Date());
  }
}

function create(parent: string): Promise<string> {
  const start = resolve(parent, OWN_PREFIX);
  if (!watched.has(start)) startWatchdog(start);
  return mkdtemp(start);
}

/** Removes the old folders that no watchdog has removed, as after a power cut: now, and hourly until the signal aborts. */
export async function sweepTempFolders(parents: string[], clock: Clock, signal: AbortSignal): Promise<void> {
  async function removeIfOld(path: string): Promise<void> {
    if (clock.now() - (await stat(path)).mtimeMs > ABANDONED_AFTER) await rm(path, { recursive: true });
  }
  async function sweep(): Promise<void> {
    for (const root of parents) {
      const names = await readdir(root).catch(() => []);
      const others = names.filter((name) => name.startsWith(PREFIX) && !name.startsWith(OWN_PREFIX));
      // A folder may be another user's, or be removed by another node at the same time.
      await Promise.allSettled(others.map((name) => removeIfOld(join(root, name))));
    }
  }
  await sweep();
  await repeat(clock, HOUR, signal, sweep);
}

/**
 * Starts a shell that removes every path with this start once this process has ended. It waits for the end of its
 * input, which comes however the process ends, even by SIGKILL.
 */
function startWatchdog(start: string): void {
  watched.add(start);
  const script = `trap '' HUP INT TERM; read -r line; command -p rm -rf "$1"*`;
  const options = { detached: true, cwd: "/", env: {} };
  spawn("/bin/sh", ["-c", script, "openagents-cleanup", start], { ...options, stdio: ["pipe", "ignore", "ignore"] })
    // Windows has no such shell, and relies on `sweepTempFolders`.
    .on("error", () => {})
    .unref();
}
