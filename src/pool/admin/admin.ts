import type { JobInput, JobParam } from "../../nip90/job.js";
import type { JobOutcome, JobStatus } from "../../store/tables/job-record.js";
import type { StoredPayment } from "../../store/tables/payment-table.js";
import type { ActionTemplate } from "../../template/template.js";

/**
 * What an operator can ask of a pool, whichever of its processes is asked. All that goes in and out is plain JSON,
 * with times in milliseconds. What cannot be done throws a SetupError that says why. Any text may be a stranger's.
 */
export interface Admin {
  /** The newest first. */
  jobs(query?: JobQuery): Promise<JobPage>;
  /** Here and below, `id` may be the start of an id, if no other job's starts so. */
  job(id: string): Promise<JobDetail>;
  cancel(id: string): Promise<JobDetail>;
  /** Gives a job that failed, expired or was cancelled a fresh life. */
  retry(id: string): Promise<JobDetail>;
  status(): Promise<PoolSummary>;
  nodes(): Promise<NodeView[]>;
  relays(): Promise<RelayView[]>;
  earnings(): Promise<EarningsReport>;
  /** The payments that were made, the oldest first. */
  payments(query?: PaymentQuery): Promise<PaymentPage>;
  /** The oldest first, with no gaps. The last point is still filling, and lags by up to 2 seconds. */
  series(query?: SeriesQuery): Promise<SeriesPoint[]>;
}

export type { JobStatus };

export const OPEN_STATES = ["awaiting-input", "queued", "awaiting-payment", "offered", "claimed", "delayed"] as const;
export const OUTCOMES = ["result", "error", "cancelled", "expired"] as const;
export const STATE_FILTERS = ["open", ...OPEN_STATES, "finished", ...OUTCOMES] as const;
export const MAX_PAGE = 1000;

/** An empty text filters nothing. */
export interface JobQuery {
  state?: (typeof STATE_FILTERS)[number];
  /** The name of the runner that took it. */
  runner?: string;
  /** Hex or an npub. */
  customer?: string;
  /** An id, or its first 4 characters or more. */
  id?: string;
  /** The `next` of the page before. */
  before?: number;
  /** 50 by default. */
  limit?: number;
}

export interface JobPage {
  jobs: JobSummary[];
  next?: number;
}

export interface JobSummary {
  id: string;
  kind: number;
  customer: string;
  encrypted: boolean;
  state: JobStatus;
  /** Who last took it. */
  runner?: string;
  node?: string;
  receivedAt: number;
  finishedAt?: number;
  paidMsats: number;
}

export interface JobDetail extends JobSummary {
  expiresAt: number;
  timeline: TimelineEvent[];
  /** How many moments are left out of the middle of a long timeline. */
  omitted: number;
  /** Absent if the job is encrypted. `answer` is its result, or the error that its customer was told. */
  content?: { input: JobInput[]; param: JobParam[]; answer?: string };
  payments: PaymentView[];
}

export interface TimelineEvent {
  time: number;
  /** A few words of ours, such as "received", "offered" or "node lost". */
  event: string;
  /** The state in which it left the job. */
  state?: JobStatus;
  /** For an offer or a claim: the runner, and the first 8 characters of its node's key. */
  runner?: string;
  node?: string;
}

export interface PoolSummary {
  pubkey: string;
  /** The clock of the process that was asked. */
  now: number;
  openJobs: number;
}

/** A node is listed until an hour after it has left. */
export interface NodeView {
  id: string;
  name: string;
  description: string;
  connected: boolean;
  /** How many jobs it is offered or is running. */
  jobs: number;
  seenAt: number;
  runners: RunnerView[];
}

export interface RunnerView {
  name: string;
  kinds: number[];
  /** What it announces. */
  action?: ActionTemplate;
}

export interface RelayView {
  url: string;
  /** To the process that was asked. A pool connects once it has a runner, or something to send. */
  connected: boolean;
  /** How many letters it has yet to acknowledge. */
  outbox: number;
}

/** In millisats. `held` is paid for jobs that are still open. */
export type PaymentTotals = Record<"earned" | "held" | "owed" | "refunded", number>;

export interface EarningsReport {
  total: PaymentTotals;
  byRunner: (PaymentTotals & { runner: string })[];
  /** By the UTC day of payment, as 2026-01-31, the latest first. */
  byDay: (PaymentTotals & { day: string })[];
}

export interface PaymentQuery {
  state?: keyof PaymentTotals;
  wallet?: string;
  /** The `next` of the page before. */
  after?: { time: number; hash: string };
  /** `MAX_PAGE` by default. */
  limit?: number;
}

export interface PaymentPage {
  payments: PaymentView[];
  next?: PaymentQuery["after"];
}

export type PaymentView = Pick<
  StoredPayment,
  "hash" | "job" | "wallet" | "state" | "msats" | "time" | "runner" | "customer"
> & {
  /** Why the payment is owed, as a sentence. */
  reason?: string;
};

export interface SeriesQuery {
  /** The length of a point, in seconds: a multiple of 10, and 60 by default. */
  step?: number;
  /** 60 by default. They may reach back a day. */
  points?: number;
}

/** How many jobs were received, and how many had each outcome. */
export interface SeriesPoint extends Record<"received" | JobOutcome, number> {
  /** Its start. */
  time: number;
  /** From receipt to result, rounded up by at most a fifth. Absent if there was no result. */
  latency?: { p50: number; p95: number; p99: number };
}
