import { type FSWatcher, statSync, watch } from "node:fs";
import { dirname, join } from "node:path";

/** One save can be several writes, and "save all" several files. */
const DEBOUNCE = 100;

/** Reports when any of a growing set of files is saved. */
export class FileWatcher {
  readonly #onChange: () => void;
  readonly #files = new Set<string>();
  /** Folders are watched, not files, because many editors save by renaming a new file over the old one. */
  readonly #folders = new Map<string, FSWatcher>();
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** Starts to watch a file. A change since `since` counts too, as the file may have been read before it. */
  add(path: string, since: number): void {
    if (this.#closed || this.#files.has(path)) return;
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return;
    this.#files.add(path);
    const folder = dirname(path);
    if (!this.#folders.has(folder)) {
      const watcher = watch(folder, (_, name) => name && this.#files.has(join(folder, name)) && this.#changed());
      // On Windows, removing a watched folder is an error.
      this.#folders.set(
        folder,
        watcher.on("error", () => this.#changed()),
      );
    }
    if (stats.mtimeMs > since) this.#changed();
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    for (const watcher of this.#folders.values()) watcher.close();
  }

  #changed(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.#onChange, DEBOUNCE);
  }
}
