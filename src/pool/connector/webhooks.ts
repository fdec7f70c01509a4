import { randomUUID } from "node:crypto";
import { parseRequest, type RequestRecipient } from "../../nip90/request.js";
import type { OutboxMessage } from "../../outbox/outbox.js";
import type { JobOutcome, JobRecord, JobState } from "../../store/tables/job-record.js";
import type { OutboxItem } from "../../store/tables/outbox-table.js";
import type { BatchJob } from "../jobs/job-batch.js";
import type { Keyring } from "../routing/keyring.js";
import { jobMessage } from "./job-message.js";

type Stage = Exclude<JobState["name"], "offered" | "finished"> | JobOutcome;

/** The pool protocol's `JobStatus` for each stage that a node's work can reach. */
const STATUS: { [Name in Stage]?: number } = { claimed: 1, error: 2, cancelled: 2, expired: 2, result: 3 };

/** What webhooks hear beyond the events that the pool publishes: each request, and each stage that its job reaches. */
export class Webhooks {
  readonly #wanted: boolean;
  readonly #keyring: Keyring;

  constructor(urls: readonly string[], keyring: Keyring) {
    this.#wanted = urls.length > 0;
    this.#keyring = keyring;
  }

  messagesFor(entries: readonly BatchJob[], now: number): OutboxMessage<OutboxItem>[] {
    if (!this.#wanted) return [];
    const parcels = entries.flatMap((entry): OutboxItem[] => {
      const { event, before, record, answer } = entry;
      if (before) return stageOf(before) === stageOf(record) ? [] : [this.#notice(entry, now)];
      // A flood that is refused in silence is not passed on.
      return stageOf(record) === "error" && !answer ? [] : [event, this.#notice(entry, now)];
    });
    return parcels.map((parcel) => ({ events: [parcel], destinations: [], priority: "outcome" }));
  }

  #notice({ event, record, answer }: BatchJob, timestamp: number): OutboxItem {
    // It has no key, so nothing of an encrypted request can get into a message.
    const reader: RequestRecipient = { pubkey: this.#keyring.of(record.service).pubkey, decrypt: () => "[]" };
    const { job } = parseRequest(event, reader, record.expiresAt);
    const stage = stageOf(record);
    const state = {
      status: STATUS[stage] ?? 0,
      acceptedBy: job.provider,
      acceptedByNode: record.takenBy ?? "",
      timestamp,
      result: stage === "result" ? { ...answer, timestamp } : { id: "", content: "", timestamp: 0 },
      logs: [],
      paymentRequests: [],
    };
    return { id: randomUUID(), job: { ...jobMessage(job), stage, results: [state] } };
  }
}

/** An offer is no news: most end within milliseconds, and the rest change nothing. */
function stageOf({ state }: JobRecord): Stage {
  if (state.name === "finished") return state.outcome;
  return state.name === "offered" ? "queued" : state.name;
}
