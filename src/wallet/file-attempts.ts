import { randomUUID } from "node:crypto";
import { appendFile, mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import { parseFields } from "../base/json.js";
import { type Attempt, type AttemptEnding, type Attempts, MemoryAttempts } from "./attempts.js";

interface Line {
  begin?: Attempt;
  /** Lets a writer tell its own line from another's for the same invoice. */
  writer?: string;
  hash?: string;
  ending?: AttemptEnding;
}

/**
 * Attempts in a journal of JSON lines. Processes may share it without a lock: each appends, then reads what came
 * before its own line, and so all agree on who was first.
 */
export class FileAttempts implements Attempts {
  readonly #path: string;

  constructor(path: string) {
    this.#path = path;
  }

  async find(purpose: string): Promise<Attempt | undefined> {
    return (await this.#replay()).find(purpose);
  }

  async begin(attempt: Attempt): Promise<Attempt | undefined> {
    const writer = randomUUID();
    await this.#append({ begin: attempt, writer });
    return (await this.#replay(writer)).begin(attempt);
  }

  end(hash: string, ending: AttemptEnding): Promise<void> {
    return this.#append({ hash, ending });
  }

  async #makeFolder(): Promise<void> {
    await mkdir(dirname(this.#path), { recursive: true, mode: 0o700 });
  }

  async #append(line: Line): Promise<void> {
    await this.#makeFolder();
    // The break comes first, so that a line torn by a crash does not spoil this one.
    await appendFile(this.#path, `\n${JSON.stringify(line)}`, { mode: 0o600, flush: true });
    // A new file outlives a power cut only once its folder is flushed too, which Windows cannot do.
    if (process.platform === "win32") return;
    const folder = await open(dirname(this.#path));
    await folder.sync().finally(() => folder.close());
  }

  async #replay(untilWriter?: string): Promise<Attempts> {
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
