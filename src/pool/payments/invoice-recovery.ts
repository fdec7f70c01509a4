import { inBatches } from "../../base/batches.js";
import { type Clock, MINUTE, offsetOf, SECOND, toSeconds } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import { retry } from "../../base/retry.js";
import { openReceipt } from "../../contextvm/receipt.js";
import { INVOICE_TOPIC } from "../../nip90/reply-events.js";
import { type Filter, type NostrEvent, tagValue } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { RelaySet } from "../../relay-client/relay-set.js";
import { type Store, StoreClosedError } from "../../store/store.js";
import type { AnswerableRequest, EarlierAnswers } from "../intake/earlier-answers.js";
import type { EventIntake } from "../intake/event-intake.js";
import type { JobCodec } from "../jobs/job-codec.js";
import { paymentsAmong } from "../jobs/recovery.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";

const OVERLAP = 10 * MINUTE;
const JOBS_PER_QUERY = 50;
const WAIT = { timeout: 30 * SECOND, grace: 2 * SECOND };

export interface InvoiceRecoveryDeps {
  store: Store;
  relays: RelaySet;
  intake: EventIntake;
  earlierAnswers: EarlierAnswers;
  registry: RunnerRegistry;
  codec: JobCodec;
  identity: Identity;
  clock: Clock;
  signal: AbortSignal;
}

/** Returns the time up to which the database was complete when the pool started. Call it before the cursors move. */
export async function completeUntil({ store, relays, clock }: InvoiceRecoveryDeps): Promise<number> {
  const times: number[] = [];
  for (const url of relays.urls) times.push(...(await store.read((tables) => tables.cursors.forRelay(url))).values());
  return times.length > 0 ? Math.min(Math.max(...times), clock.now()) : clock.now() - TIMING.requestTtl;
}

/**
 * Finds the invoices that we have published for jobs that the database lacks, as it does after a restore. The backlog
 * does not bring all of those jobs back: a request may be too old for it, or have been deleted or have expired.
 */
export async function recoverInvoices(deps: InvoiceRecoveryDeps, from: number): Promise<void> {
  const { registry, identity } = deps;
  const since = toSeconds(from - OVERLAP);
  const authors = [identity.pubkey, ...registry.services.keys()];
  const invoices = await query(deps, { authors, "#t": [INVOICE_TOPIC], since, limit: Number.POSITIVE_INFINITY });
  const requests = invoices.map((invoice): [string, AnswerableRequest] => {
    const job = tagValue(openReceipt(invoice, identity).tags, "e") ?? "";
    return [job, { event: { id: tagValue(invoice.tags, "e") ?? "" }, service: registry.services.get(invoice.pubkey) }];
  });
  for (const group of inBatches(new Map(requests), JOBS_PER_QUERY)) await recoverGroup(new Map(group), deps);
}

/** `jobs` maps each job's id to the id that its answers name. The two differ only for a ContextVM call's receipts. */
async function recoverGroup(jobs: Map<string, AnswerableRequest>, deps: InvoiceRecoveryDeps): Promise<void> {
  const { store, intake, earlierAnswers, codec } = deps;
  const unknown = async (): Promise<string[]> => {
    const known = await store.read((tables) => tables.jobs.known([...jobs.keys()]));
    return [...jobs.keys()].filter((id) => !known.has(id));
  };
  // No relay has a ContextVM call, and none is to learn its id.
  const ids = (await unknown()).filter((id) => jobs.get(id)?.event.id === id);
  const clockOffset = offsetOf(deps.clock);
  const requests = ids.length > 0 ? await query(deps, { ids }) : [];
  await intake.ingest(requests.map((event) => ({ event, backlog: true, clockOffset })));
  // The subscription may be storing a recent request at this moment, so none counts as gone that a relay still has.
  const recent = requests.filter(({ created_at }) => deps.clock.now() - created_at * SECOND < TIMING.clockSkew);
  const gone = (await unknown()).filter((id) => !recent.some((request) => request.id === id));
  if (gone.length === 0) return;
  const answers = await earlierAnswers.find(gone.flatMap((id) => jobs.get(id) ?? []));
  await store.write(async (tx) => {
    for (const payment of gone.flatMap((id) => paymentsAmong(answers.get(id) ?? [], id, codec))) {
      if (await tx.payments.add(payment)) tx.notify("invoiced", { wallet: payment.wallet, hash: payment.hash });
    }
  });
}

/** Asks until a relay answers. */
function query({ relays, clock, signal }: InvoiceRecoveryDeps, filter: Filter): Promise<NostrEvent[]> {
  return retry(clock, async () => (await relays.query(filter, WAIT)).events, { when: () => true, signal }).catch(() => {
    throw new StoreClosedError();
  });
}
