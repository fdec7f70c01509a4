// The part of the state machine that handles deadlines and lost nodes.

import { TIMING, tookTooLong } from "../../base/limits.js";
import { dueAt, type JobRecord } from "../../store/tables/job-record.js";
import {
  awaitingInput,
  finish,
  isOurs,
  OFFER_SLACK,
  queue,
  RUN_SLACK,
  type Transition,
  type TransitionContext,
} from "./record-changes.js";

/** After a job has lost its node this many times, it may be the cause, so it runs alone. After one more, it fails. */
export const DEATHS_BEFORE_ALONE = 2;

/** Handles a deadline: the request's expiration, or the `until` of the current state. */
export function tick(record: JobRecord, now: number): Transition | undefined {
  const { state, expiresAt } = record;
  if (expiresAt <= now) {
    if (state.name === "awaiting-input")
      return finish(record, "error", "An input had not come when the request expired.");
    return finish(record, "expired", isOurs(record) ? "The request expired before the job was done." : "");
  }
  if (!("until" in state) || state.name === "queued" || state.until > now) return undefined;
  if (state.name === "awaiting-input") return { record: { ...record, state: awaitingInput(record.receivedAt, now) } };
  if (state.name === "delayed") return queue(record);
  if (!state.blocked) return lapse(record);
  // The node is alive, but cannot read an offer or report a time-out. A second run would only block a second node.
  return state.name === "offered" ? queue(record) : finish(record, "error", tookTooLong(state.hold.timeout));
}

/** Ends the wait of a job that no runner could take. After an outage of the pool, nodes first get time to rejoin. */
export function tickUnserved(record: JobRecord, afterOutage: boolean, at: TransitionContext): Transition | undefined {
  if (dueAt(record) > at.now) return undefined;
  if (at.isServed()) return queue(record);
  if (afterOutage) return undefined;
  const declined = record.declinedBy.length > 0;
  return finish(
    record,
    "error",
    declined ? "This provider's runners declined the job." : "This provider has no runner for this request.",
  );
}

/** Moves a near deadline of the current offer or claim. */
export function postpone(record: JobRecord, token: string, now: number): Transition | undefined {
  const { state } = record;
  if (!("hold" in state) || state.hold.token !== token) return undefined;
  const until = Math.max(state.until, now + (state.name === "offered" ? TIMING.offer + OFFER_SLACK : RUN_SLACK));
  if (until === state.until && !state.blocked) return undefined;
  return { record: { ...record, state: { name: state.name, until, hold: state.hold } } };
}

/** Queues a job again after its node was lost, or fails it if that has happened too often. */
export function lapse(record: JobRecord): Transition {
  const deaths = record.deaths + 1;
  if (deaths <= DEATHS_BEFORE_ALONE) return queue({ ...record, deaths });
  return finish(
    { ...record, deaths },
    "error",
    `The job was given up: its node was lost ${deaths} times while it ran.`,
  );
}
