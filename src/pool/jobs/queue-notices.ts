import { type Clock, SECOND, sleep } from "../../base/clock.js";
import type { Limits } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { RateLimiter } from "../../base/rate-limiter.js";
import { inBackground } from "../../store/in-background.js";
import { currentClaim, type JobRecord } from "../../store/tables/job-record.js";
import type { JobWriter } from "./job-writer.js";

/** A job that starts within this time needs no notice. */
const NOTICE_DELAY = SECOND;

export interface QueueNoticeDeps {
  writer: JobWriter;
  limits: Limits;
  clock: Clock;
  log: Logger;
}

/**
 * Tells a customer who names us that the job is queued, if it still is a second after it arrived or was paid for. The
 * notices are a courtesy: they are rate-limited, so that a backlog does not slow the pool down, and a restart loses
 * those that are due.
 */
export function sendQueueNotices({ writer, limits, clock, log }: QueueNoticeDeps, signal: AbortSignal): void {
  const notices = new RateLimiter(clock, limits.queueNoticesPerCustomerMinute, limits.queueNoticesPerMinute);
  const notify = async (ids: string[]): Promise<void> => {
    await sleep(clock, NOTICE_DELAY);
    if (!signal.aborted) await Promise.all(ids.map((id) => writer.apply(id, { type: "notify" })));
  };
  writer.on("committed", (batch) => {
    const ids: string[] = [];
    for (const entry of batch.touched) {
      const { event, record, before } = entry;
      // A job that is only being priced may go back to the queue.
      const waits = record.state.name === "queued" || currentClaim(record)?.quoting;
      if (!waits || !startsWaiting(before)) continue;
      if (batch.requestOf(entry).job.addressed && notices.spend(event.pubkey)) ids.push(event.id);
    }
    if (ids.length > 0) void inBackground(notify(ids), log);
  });
}

function startsWaiting(before?: JobRecord): boolean {
  return !before || before.state.name === "awaiting-payment" || before.state.name === "awaiting-input";
}
