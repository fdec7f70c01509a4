import { parseFields } from "../../base/json.js";
import type { JobHandle } from "../../client/job-handle.js";

/** What the browser keeps of a job, so that it outlasts the tab. */
export interface SavedJob {
  handle: JobHandle;
  service: { slug: string; title: string };
  /** The start of the input, by which the customer tells its jobs apart. */
  summary?: string;
  state: "open" | "done" | "failed" | "cancelled";
  /** A text result that is short enough to keep. Any other is fetched again. */
  text?: string;
  /** The last line of progress before the result, which may say that it is incomplete. */
  note?: string;
  error?: string;
  /** The millisats of each invoice that was shown, by its payment hash. */
  billed?: Record<string, number>;
  /** The hash of the last invoice that the page's wallet was asked to pay. */
  paying?: string;
  /** What the provider says that it owes. */
  owed?: { msats: number; automatic: boolean };
  claimed?: boolean;
}

/** One provider's jobs in `localStorage`. Each has a key of its own, so that two tabs do not overwrite each other. */
export class SavedJobs {
  readonly #prefix: string;

  constructor(provider: string) {
    this.#prefix = `job:${provider}:`;
  }

  ids(): string[] {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.#prefix));
    return keys.map((key) => key.slice(this.#prefix.length));
  }

  get(id: string): SavedJob | undefined {
    const job: Partial<SavedJob> = parseFields(localStorage.getItem(this.#prefix + id) ?? "");
    return job.handle && job.service ? (job as SavedJob) : undefined;
  }

  /** Throws if the browser's storage is full. */
  set(job: SavedJob): void {
    try {
      localStorage.setItem(this.#prefix + job.handle.request.id, JSON.stringify(job));
    } catch (cause) {
      throw new Error("This browser has no room to save the job. Remove some of your earlier jobs under My jobs.", {
        cause,
      });
    }
  }

  delete(id: string): void {
    localStorage.removeItem(this.#prefix + id);
  }
}
