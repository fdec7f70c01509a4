import type { JobInput, JobParam } from "../../nip90/job.js";
import type { JobOutcome, StoredStatus } from "../../store/tables/job-record.js";
import type { StoredPayment } from "../../store/tables/payment-table.js";
import type { ActionTemplate } from "../../template/template.js";

/**
 * The operator's API, behind the command line and the dashboard. Any process of a pool can serve it.
 *
 * Arguments and results are plain JSON, with times in milliseconds. A request that cannot be carried out throws a
 * `SetupError` that says why. Any text in a result may come from an untrusted customer or node.
 */
export interface Admin {
  /** Lists jobs, newest first. */
  jobs(query?: JobQuery): Promise<JobPage>;
  /** Returns one job. As in `cancel` and `retry`, `id` may be any unambiguous prefix of its id. */
  job(id: string): Promise<JobDetail>;
  cancel(id: string): Promise<JobDetail>;
  /** Queues a failed, expired or cancelled job again, with a new expiry. */
  retry(id: string): Promise<JobDetail>;
  status(): Promise<PoolSummary>;
  nodes(): Promise<NodeView[]>;
  relays(): Promise<RelayView[]>;
  earnings(): Promise<EarningsReport>;
  /** Lists the payments received, oldest first. */
  payments(query?: PaymentQuery): Promise<PaymentPage>;
  /**
   * Returns job counts over time, oldest first and without gaps. The last point is incomplete, and lags by up to 2
   * seconds.
   */
  series(query?: SeriesQuery): Promise<SeriesPoint[]>;
}

/** A job's state or outcome. A job is `delivering` until a relay that its customer reads has taken its result. */
export type JobStatus = StoredStatus | "delivering";

export const OPEN_STATES = ["awaiting-input", "queued", "awaiting-payment", "offered", "claimed", "delayed"] as const;
export const OUTCOMES = ["result", "error", "cancelled", "expired"] as const;
export const STATE_FILTERS = ["open", ...OPEN_STATES, "finished", "delivering", ...OUTCOMES] as const;
export const MAX_PAGE = 1000;

/** Filters for the list of jobs. An empty string means no filter. */
export interface JobQuery {
  state?: (typeof STATE_FILTERS)[number];
  /** The name of the runner that took it. */
  runner?: string;
  /** The customer's public key, as hex or an npub, or its first 4 hexadecimal characters or more. */
  customer?: string;
  /** An id, or its first 4 characters or more. */
  id?: string;
  /** The previous page's `next`. */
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
  /** The runner, and below it the node, that last claimed the job. */
  runner?: string;
  node?: string;
  receivedAt: number;
  /** When the operator last retried it. */
  retriedAt?: number;
  finishedAt?: number;
  paidMsats: number;
}

export interface JobDetail extends JobSummary {
  expiresAt: number;
  timeline: TimelineEvent[];
  /** How many events were left out of the middle of a long timeline. */
  omitted: number;
  /**
   * Absent if the job is encrypted. `answer` is its result, or the error that its customer was told,
   * and `cause` is what its runner threw.
   */
  content?: { input: JobInput[]; param: JobParam[]; answer?: string; cause?: string };
  payments: PaymentView[];
}

export interface TimelineEvent {
  time: number;
  /** A short label, such as "received", "offered" or "node lost". */
  event: string;
  /** The job's state after the event. */
  state?: JobStatus;
  /** For an offer or a claim: the runner, and the first 8 characters of its node's key. */
  runner?: string;
  node?: string;
}

export interface PoolSummary {
  pubkey: string;
  /** The current time in the process that answered. */
  now: number;
  openJobs: number;
}

/** A node of the pool. It stays listed for an hour after it disconnects. */
export interface NodeView {
  id: string;
  name: string;
  description: string;
  connected: boolean;
  /** How many jobs it has been offered or is running. */
  jobs: number;
  seenAt: number;
  runners: RunnerView[];
}

export interface RunnerView {
  name: string;
  kinds: number[];
  /** The action that the runner announces. */
  action?: ActionTemplate;
}

export interface RelayView {
  url: string;
  /**
   * Whether the process that answered is connected to it. A pool connects only once it has a runner, or something to
   * send.
   */
  connected: boolean;
  /** How many outbox messages the relay has not yet acknowledged. */
  outbox: number;
}

/** Sums of payments by state, in millisats. `held` is money paid for jobs that are still open. */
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
  /** The previous page's `next`. */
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
  /** How many points, 60 by default. Together they may cover up to a day. */
  points?: number;
}

/** How many jobs were received, and how many had each outcome. */
export interface SeriesPoint extends Record<"received" | JobOutcome, number> {
  /** The start of the point's interval. */
  time: number;
  /** Milliseconds from receipt to result, rounded up by at most 20%. Absent if no job had a result. */
  latency?: { p50: number; p95: number; p99: number };
}
