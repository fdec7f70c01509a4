import { LRUCache } from "lru-cache";
import { type Clock, minuteOf } from "../../base/clock.js";
import type { Limits } from "../../base/limits.js";
import { RateLimiter } from "../../base/rate-limiter.js";
import { checkRequest } from "../../nip90/check-request.js";
import type { ParsedRequest } from "../../nip90/request.js";
import type { RequestRate } from "../../store/tables/customer-table.js";
import type { JobOrigin } from "../../store/tables/job-record.js";
import type { JobBatch } from "./job-batch.js";
import { initialRecord } from "./transitions.js";

/** A verified request that some runner could take. */
export interface IncomingRequest {
  request: ParsedRequest;
  service?: string;
  /** When it was sent, as far as we can tell. A backlog arrives all at once, and is no flood for that. */
  sentAt: number;
  /** The pool itself is the customer. */
  own: boolean;
  /** A reason to refuse it that is already known. */
  refusal?: string;
}

/** Stores new requests, and refuses those that are past a limit. */
export class Admission {
  /** About how many jobs are open. It is counted afresh from time to time, since counting is slow. */
  openJobs = 0;
  readonly #limits: Limits;
  readonly #refusals: RateLimiter;
  /** The customers' minutes that are known to be used up. */
  readonly #spent = new LRUCache<string, true>({ max: 10_000 });
  /** The requests on which a refusal has been spent, so that a commit that is repeated spends no other. */
  readonly #told = new WeakSet<ParsedRequest>();

  constructor(limits: Limits, clock: Clock) {
    this.#limits = limits;
    this.#refusals = new RateLimiter(clock, limits.refusalsPerCustomerMinute, limits.refusalsPerMinute);
  }

  /** Whether a request would be refused and go unanswered, so that it is not worth verifying or storing. */
  ignores(customer: string, sentAt: number): boolean {
    if (this.#refusals.allows(customer)) return false;
    return this.openJobs >= this.#limits.openJobs || this.#spent.has(keyOf({ customer, minute: minuteOf(sentAt) }));
  }

  async admit(round: JobBatch, incomingRequests: IncomingRequest[]): Promise<void> {
    const { tx } = round;
    const numbers = await tx.jobs.insert(incomingRequests.map(({ request }) => request.event));
    const fresh = incomingRequests.flatMap((incoming) => {
      const { id, pubkey } = incoming.request.event;
      const seq = numbers.get(id);
      numbers.delete(id);
      return seq === undefined
        ? []
        : [{ seq, rate: { customer: pubkey, minute: minuteOf(incoming.sentAt) }, ...incoming }];
    });
    if (fresh.length === 0) return;

    const counts = await countsBefore(
      round,
      fresh.map(({ rate }) => rate),
    );
    const cancellations = await tx.customers.cancellationsOf(fresh.map(({ request }) => request.event.id));
    const cancelled = new Set(cancellations.map(({ job, author }) => job + author));
    const origins = await originsOf(round, fresh);
    for (const { seq, request, service, refusal, rate } of fresh) {
      const origin = origins.get(request.event.id);
      const entry = round.add(seq, request, { service, origin, ...initialRecord(request.job, tx.now) });
      // The pool's own request was counted against its origin when it was sent.
      const count = origin ? 0 : (counts.get(keyOf(rate)) ?? 0) + 1;
      counts.set(keyOf(rate), count);
      const author = rate.customer;
      if (cancelled.has(request.event.id + author)) {
        round.apply(entry, { type: "cancel", author });
        continue;
      }
      const reason =
        this.#pastRate(rate, count) ?? refusal ?? checkRequest(request, this.#limits) ?? this.#pastCapacity();
      if (reason) round.apply(entry, { type: "refuse", message: this.#tells(request) ? reason : undefined });
    }
  }

  #tells(request: ParsedRequest): boolean {
    if (!this.#told.has(request) && this.#refusals.spend(request.event.pubkey)) this.#told.add(request);
    return this.#told.has(request);
  }

  #pastRate(rate: Omit<RequestRate, "count">, count: number): string | undefined {
    const limit = this.#limits.requestsPerCustomerMinute;
    if (count <= limit) return undefined;
    this.#spent.set(keyOf(rate), true);
    return `This provider takes ${limit} requests a minute from one customer. Further ones may get no answer at all.`;
  }

  #pastCapacity(): string | undefined {
    if (this.openJobs >= this.#limits.openJobs)
      return `This provider's queue is full, at ${this.#limits.openJobs} jobs. Try later.`;
    this.openJobs++;
    return undefined;
  }
}

async function originsOf({ tx }: JobBatch, incomingRequests: IncomingRequest[]): Promise<Map<string, JobOrigin>> {
  const own = incomingRequests.flatMap(({ request, own }) => (own ? [request.event.id] : []));
  const orders = own.length > 0 ? await tx.outgoingRequests.find(own) : [];
  return new Map(orders.map(({ event, origin }) => [event.id, origin]));
}

function keyOf({ minute, customer }: Omit<RequestRate, "count">): string {
  return `${minute} ${customer}`;
}

/** Counts the requests, and gives what each customer's count for that minute was before. */
async function countsBefore({ tx }: JobBatch, requests: Omit<RequestRate, "count">[]): Promise<Map<string, number>> {
  const added = new Map<string, RequestRate>();
  for (const rate of requests) added.set(keyOf(rate), { count: (added.get(keyOf(rate))?.count ?? 0) + 1, ...rate });
  const totals = await tx.customers.countRequests([...added.values()]);
  return new Map(totals.map((total) => [keyOf(total), total.count - (added.get(keyOf(total))?.count ?? 0)]));
}
