import type { Feedback } from "../nip90/answer.js";
import type { Hold } from "../store/job-record.js";

/** What a worker can say of a job. */
export type Word =
  | { type: "claim" }
  | { type: "feedback"; status: Feedback["status"]; text: string }
  /** A result that does not end the job. */
  | { type: "output"; result: string }
  | { type: "complete"; result: string }
  | { type: "fail"; message: string }
  | { type: "retry"; delay: number }
  | { type: "decline"; runner: string }
  | { type: "release" };

/** A word counts only while the worker holds the job under that token. */
export type Report = Word & Pick<Hold, "worker" | "token">;

/** All that can happen to a job. */
export type Step =
  | Report
  /** The job cannot be served. With no message, its customer is not told. */
  | { type: "refuse"; message?: string }
  | { type: "resolve"; inputs: string[]; depth: number }
  | { type: "offer"; hold: Hold }
  /** A polling node claims it, with no offer before. */
  | { type: "take"; hold: Hold }
  | { type: "cancel"; author: string }
  /** The worker that holds it under this token is taken for dead. */
  | { type: "lapse"; token: string }
  /** Its time has come. Holds are spared while their workers may not have been able to reach the pool. */
  | { type: "tick"; spareHolds: boolean }
  /** The runners have changed, so it may belong in other queues. */
  | { type: "reroute" };
