import { DAY, HOUR, MINUTE, SECOND } from "./clock.js";

const KIB = 1024;
export const MIB = 1024 * KIB;

/** A pool's limits on sizes and rates. docs/reference/limits.md says what happens past each. */
export const LIMITS = {
  requestBytes: 512 * KIB,
  tagsPerRequest: 2000,
  inputsPerJob: 256,
  relaysPerRequest: 20,
  relaysPerCustomerHour: 64,
  resolvedInputBytes: 4 * MIB,
  chainDepth: 16,
  resultBytes: MIB,
  feedbackPerJob: 1000,
  requestsPerCustomerMinute: 600,
  cancellationsPerCustomerMinute: 2000,
  openJobs: 250_000,
  refusalsPerCustomerMinute: 20,
  refusalsPerMinute: 600,
  storedRefusals: 20_000,
  storedCancellations: 20_000,
  queueNoticesPerCustomerMinute: 20,
  queueNoticesPerMinute: 600,
  missedLookupsPerCustomerMinute: 600,
  unwrapsPerMinute: 20_000,
  directRepliesPerMinute: 12_000,
  transferBytes: 32 * MIB,
  callResultBytes: 4 * MIB,
  unpaidInvoices: 2000,
  refundFeeMsatsPerDay: 1_000_000,
  subJobDepth: 8,
  repliesPerOrder: 4000,
  replyBytesPerOrder: 16 * MIB,
  runnersPerNode: 256,
  slotsPerRunner: 10_000,
  storageBytesPerNode: 1024 * MIB,
  storageBytes: 16 * 1024 * MIB,
  fileBytes: 256 * MIB,
  fileStallSeconds: 30,
  uploadBytesPerCustomer: 1024 * MIB,
  uploadBytes: 4 * 1024 * MIB,
  jobFileBytes: 8 * 1024 * MIB,
  announcementBytes: 512 * KIB,
  announcementsPerNodeMinute: 600,
  announcementsPerSearch: 1000,
  eventsPerNodeMinute: 600,
  subscriptions: 256,
  subscriptionsPerNode: 16,
  filtersPerSubscription: 8,
  unreadEventBytes: 2 * MIB,
  rpcMessageBytes: 20 * MIB,
};

export type Limits = typeof LIMITS;

/** The durations of the job contract, on which pool and node agree. */
export const TIMING = {
  /** How long a request that is not paid for waits for its outcome. */
  requestTtl: HOUR,
  /** How long a paid job waits for a node that can run it, counted from the payment. */
  paidJobTtl: DAY,
  /** For how long after a payment a node may refund it by itself. */
  autoRefund: 30 * DAY,
  invoiceTtl: 10 * MINUTE,
  /** How long a runner has to accept or decline a job. */
  offer: 10 * SECOND,
  /** A job that ends within this time skips the write for its claim, and the `processing` feedback. */
  quiet: 50,
  /** A runner's default `timeout`. */
  run: 15 * MINUTE,
  grace: 30 * SECOND,
  heartbeat: 5 * SECOND,
  /** How long a runner's filter and announcement stay in force after its node was last seen. */
  absence: HOUR,
  reannounce: 15 * MINUTE,
  /** A request's date may be this far from our clock. It must stay well under `retention`, or a replay could pass. */
  clockSkew: DAY,
  /** How long a finished job is kept. */
  retention: 7 * DAY,
};

export function tooLarge(what: string, bytes: number, limit: number): string {
  return `The ${what} has ${bytes} bytes; this provider's limit is ${limit}.`;
}

export function tookTooLong(timeout: number): string {
  return `The job took longer than ${timeout / SECOND} s.`;
}
