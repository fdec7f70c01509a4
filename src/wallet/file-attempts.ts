import { randomUUID } from "node:crypto";
import { appendFile, mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import { parseFields } from "../base/json.js";
import { type Attempt, type AttemptEnding, type Attempts, MemoryAttempts } from "./attempts.js";

/** A line of the file: an attempt and its writer, or a hash and its ending. */
interface Line {
  begin?: Attempt;
  /** Lets a writer tell its own line from another's for the same invoice. */
  writer?: string;
  hash?: string;
  ending?: AttemptEnding;
}

/**
 * Keeps payment attempts in an append-only file of JSON lines, so that they outlive a crash or a restart. It is for Node
 * only. Processes may share the file without a lock: each appends its line and then reads the lines before it, so all
 * agree on which was first.
 *
 * @example
 * ```ts
 * import { Client, FileAttempts } from "openagents-node/client";
 *
 * export const client = new Client({
 *   relays: ["wss://relay.example.com"],
 *   wallet: "nostr+walletconnect://…",
 *   budget: 50_000,
 *   attempts: new FileAttempts("data/payments.jsonl"),
 * });
 * ```
 */
export class FileAttempts implements Attempts {
  readonly #path: string;

  /** The file and its folder are made on first use, readable by their owner alone. */
  constructor(path: string) {
    this.#path = path;
  }

  /** Returns the attempt for this purpose that has not failed, if there is one. */
  async find(purpose: string): Promise<Attempt | undefined> {
    return (await this.#replay()).find(purpose);
  }

  /** Records an attempt, or returns the earlier one that conflicts with it. */
  async begin(attempt: Attempt): Promise<Attempt | undefined> {
    const writer = randomUUID();
    await this.#append({ begin: attempt, writer });
    return (await this.#replay(writer)).begin(attempt);
  }

  /** Records how an attempt turned out. */
  end(hash: string, ending: AttemptEnding): Promise<void> {
    return this.#append({ hash, ending });
  }

  /**
   * Returns every attempt, oldest first.
   * @internal
   */
  async list(): Promise<Attempt[]> {
    return (await this.#replay()).list();
  }

  async #makeFolder(): Promise<void> {
    await mkdir(dirname(this.#path), { recursive: true, mode: 0o700 });
  }

  async #append(line: Line): Promise<void> {
    await this.#makeFolder();
    // The newline comes first, so that this line is not joined to one that a crash cut short.
    await appendFile(this.#path, `\n${JSON.stringify(line)}`, { mode: 0o600, flush: true });
    // A new file outlives a power cut only once its folder is flushed too, which Windows cannot do.
    if (process.platform === "win32") return;
    const folder = await open(dirname(this.#path));
    await folder.sync().finally(() => folder.close());
  }

  /** Reads the file into memory, stopping before the line of `untilWriter` if it is given. */
  async #replay(untilWriter?: string): Promise<MemoryAttempts> {
    const attempts = new MemoryAttempts();
    await this.#makeFolder();
    const file = await open(this.#path, "a+", 0o600);
    const journal = await file.readFile("utf8").finally(() => file.close());
    for (const text of journal.split("\n")) {
      const { begin, writer, hash, ending }: Line = parseFields(text.trim());
      if (writer && writer === untilWriter) break;
      if (begin) await attempts.begin(begin);
      if (hash && ending) await attempts.end(hash, ending);
    }
    return attempts;
  }
}
