import { randomUUID } from "node:crypto";
import { mkdtemp, readdir, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Clock, DAY, HOUR } from "../../../base/clock.js";

const PREFIX = "openagents-job-";
/** No run takes longer than a day, so an older folder was left by a process that crashed. */
const ABANDONED_AFTER = 2 * DAY;
let sweptAt = Number.NEGATIVE_INFINITY;

/** One run's temporary folder, which only this user can read. It is made on first use. */
export class TempFolder {
  readonly #clock: Clock;
  #path?: Promise<string>;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  path(): Promise<string> {
    this.#path ??= removeAbandoned(this.#clock).then(() => mkdtemp(join(tmpdir(), PREFIX)));
    return this.#path;
  }

  /** Returns an unused path in the folder. */
  async newFile(extension = ""): Promise<string> {
    return join(await this.path(), randomUUID() + extension);
  }

  async remove(): Promise<void> {
    if (this.#path) await rm(await this.#path, { recursive: true, force: true, maxRetries: 3 });
  }
}

async function removeAbandoned(clock: Clock): Promise<void> {
  if (clock.monotonic() - sweptAt < HOUR) return;
  sweptAt = clock.monotonic();
  const remove = async (path: string): Promise<void> => {
    if (clock.now() - (await stat(path)).mtimeMs > ABANDONED_AFTER) await rm(path, { recursive: true });
  };
  const names = (await readdir(tmpdir())).filter((name) => name.startsWith(PREFIX));
  // A folder may be another user's, or be removed by another node at the same time.
  await Promise.allSettled(names.map((name) => remove(join(tmpdir(), name))));
}
