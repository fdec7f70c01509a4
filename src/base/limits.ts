import { DAY, HOUR, MINUTE, SECOND } from "./clock.js";

const KIB = 1024;
export const MIB = 1024 * KIB;

/** What a pool refuses to go beyond. docs/limits.md says what happens at each. */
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
  missedLookupsPerCustomerMinute: 600,
  unpaidInvoices: 2000,
  subJobDepth: 8,
  repliesPerOrder: 4000,
  replyBytesPerOrder: 16 * MIB,
  runnersPerNode: 256,
  slotsPerRunner: 10_000,
  storageBytesPerNode: 1024 * MIB,
  storageBytes: 16 * 1024 * MIB,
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
  requestTtl: HOUR,
  /** From its payment on, a job waits this long for its seller. */
  paidJobTtl: DAY,
  invoiceTtl: 10 * MINUTE,
  offer: 10 * SECOND,
  /** A job that ends within this time needs no write for its claim, and its customer no `processing`. */
  quiet: 50,
  run: 15 * MINUTE,
  grace: 30 * SECOND,
  heartbeat: 5 * SECOND,
  /** How long a runner's filter and announcement count after its node was last seen. */
  absence: HOUR,
  reannounce: 15 * MINUTE,
  /** A request's date may be this far from our clock. It must stay well under `retention`, or a replay could pass. */
  clockSkew: DAY,
  retention: 7 * DAY,
};

export function tooLarge(what: string, bytes: number, limit: number): string {
  return `The ${what} has ${bytes} bytes; this provider's limit is ${limit}.`;
}
