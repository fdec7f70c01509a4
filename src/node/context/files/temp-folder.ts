import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { access, constants, mkdtemp, readdir, rm, stat, statfs } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { type Clock, DAY, HOUR, repeat } from "../../../base/clock.js";

const PREFIX = "openagents-job-";
/** Starts the name of each folder of this process, and of no other. */
const OWN_PREFIX = `${PREFIX}${randomUUID().slice(-12)}-`;
const SHARED_MEMORY = "/dev/shm";
/** The type that Linux's `statfs` gives a file system that is held in memory. */
const TMPFS = 0x01021994;
/** No run takes longer than a day, so an older folder was left by a process that crashed. */
const ABANDONED_AFTER = 2 * DAY;
/** The start of the paths that a watchdog already covers. */
const watched = new Set<string>();

/** A temporary folder of one run, which only this user can read. It is made on first use. */
export class TempFolder {
  readonly #secret: boolean;
  #path?: Promise<string>;
  #removed = false;

  /** A `secret` folder holds an encrypted job's data in clear, so it is in memory if the system offers that. */
  constructor({ secret }: { secret: boolean }) {
    this.#secret = secret;
  }

  async path(): Promise<string> {
    if (this.#removed) throw new Error("The run is over, and its temporary folder has been removed.");
    this.#path ??= this.#create();
    return this.#path;
  }

  /** Returns an unused path in the folder. */
  async newFile(extension = ""): Promise<string> {
    return join(await this.path(), randomUUID() + extension);
  }

  async remove(): Promise<void> {
    this.#removed = true;
    if (this.#path) await rm(await this.#path, { recursive: true, force: true, maxRetries: 3 });
  }

  async #create(): Promise<string> {
    const useSharedMemory = this.#secret && !(await isInMemory(tmpdir())) && (await isInMemory(SHARED_MEMORY));
    const start = resolve(useSharedMemory ? SHARED_MEMORY : tmpdir(), OWN_PREFIX);
    if (!watched.has(start)) startWatchdog(start);
    return mkdtemp(start);
  }
}

/** Removes the old folders that no watchdog has removed, as after a power cut: now, and hourly until the signal aborts. */
export async function sweepTempFolders(clock: Clock, signal: AbortSignal): Promise<void> {
  async function removeIfOld(path: string): Promise<void> {
    if (clock.now() - (await stat(path)).mtimeMs > ABANDONED_AFTER) await rm(path, { recursive: true });
  }
  async function sweep(): Promise<void> {
    for (const root of [tmpdir(), SHARED_MEMORY]) {
      const names = await readdir(root).catch(() => []);
      const others = names.filter((name) => name.startsWith(PREFIX) && !name.startsWith(OWN_PREFIX));
      // A folder may be another user's, or be removed by another node at the same time.
      await Promise.allSettled(others.map((name) => removeIfOld(join(root, name))));
    }
  }
  await sweep();
  await repeat(clock, HOUR, signal, sweep);
}

function isInMemory(folder: string): Promise<boolean> {
  return Promise.all([statfs(folder), access(folder, constants.W_OK)]).then(
    ([{ type }]) => type === TMPFS,
    () => false,
  );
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
