import { inBatches } from "../../base/batches.js";
import { type Clock, MINUTE, offsetOf, SECOND, toSeconds } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import { openReceipt } from "../../contextvm/receipt.js";
import { DELETION, FEEDBACK } from "../../nip90/kinds.js";
import { INVOICE_TOPIC } from "../../nip90/reply-events.js";
import { tagValue, tagValues } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { Store } from "../../store/store.js";
import type { AnswerableRequest, EarlierAnswers } from "../intake/earlier-answers.js";
import type { EventIntake } from "../intake/event-intake.js";
import type { FoundEvent, RelaySearch } from "../intake/relay-search.js";
import type { JobCodec } from "../jobs/job-codec.js";
import { paymentsAmong } from "../jobs/recovery.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";

const OVERLAP = 10 * MINUTE;
const JOBS_PER_QUERY = 50;
/** The name of a cursor that belongs to no relay. It has the time from which a recovery that is under way searches. */
const UNFINISHED = "invoice recovery";
const NEVER = Number.MAX_SAFE_INTEGER;

export interface InvoiceRecoveryDeps {
  store: Store;
  /** The operator's relays. */
  urls: readonly string[];
  search: RelaySearch;
  intake: EventIntake;
  earlierAnswers: EarlierAnswers;
  registry: RunnerRegistry;
  codec: JobCodec;
  identity: Identity;
  clock: Clock;
}

/**
 * Returns the time up to which the database was complete when the pool started. Call it before the relays' cursors
 * move. The time is stored until `recoverInvoices` has ended, in case the pool stops first.
 */
export function beginInvoiceRecovery({ store, urls }: InvoiceRecoveryDeps): Promise<number> {
  return store.write(async ({ cursors, now }) => {
    const times: number[] = [];
    for (const url of urls) times.push(...(await cursors.forRelay(url)).values());
    const latest = times.length > 0 ? Math.max(...times) : now - TIMING.requestTtl;
    const from = Math.min(latest, now, ...(await cursors.forRelay(UNFINISHED)).values());
    await cursors.advance(UNFINISHED, [FEEDBACK], from);
    return from;
  });
}

/**
 * Finds the invoices that we have published for jobs that the database lacks, as it does after a restore. The backlog
 * does not bring all of those jobs back: a request may be too old for it, or have been deleted or have expired.
 */
export async function recoverInvoices(deps: InvoiceRecoveryDeps, from: number): Promise<void> {
  const { store, search, registry, identity } = deps;
  const since = toSeconds(from - OVERLAP);
  const authors = [identity.pubkey, ...registry.services.keys()];
  const invoices = await search.find({ authors, "#t": [INVOICE_TOPIC], since }, { untilAnswered: true });
  const requests = invoices.map(({ event: invoice }): [string, AnswerableRequest] => {
    const job = tagValue(openReceipt(invoice, identity).tags, "e") ?? "";
    return [job, { event: { id: tagValue(invoice.tags, "e") ?? "" }, service: registry.services.get(invoice.pubkey) }];
  });
  for (const group of inBatches(new Map(requests), JOBS_PER_QUERY)) await recoverGroup(new Map(group), deps);
  await store.write((tx) => tx.cursors.advance(UNFINISHED, [FEEDBACK], NEVER), "lazy");
}

/** `jobs` maps each job's id to the id that its answers name. The two differ only for a ContextVM call's receipts. */
async function recoverGroup(jobs: Map<string, AnswerableRequest>, deps: InvoiceRecoveryDeps): Promise<void> {
  const { store, search, intake, earlierAnswers, codec, clock } = deps;
  const unknown = async (): Promise<string[]> => {
    const known = await store.read((tables) => tables.jobs.known([...jobs.keys()]));
    return [...jobs.keys()].filter((id) => !known.has(id));
  };
  // No relay has a ContextVM call, and none is to learn its id.
  const isPublic = (id: string): boolean => jobs.get(id)?.event.id === id;
  const ids = (await unknown()).filter(isPublic);
  const clockOffset = offsetOf(clock);
  const requests = ids.length > 0 ? await search.find({ ids }, { untilAnswered: true }) : [];
  await intake.ingest(
    requests.flatMap(({ event, relays }) => relays.map((relay) => ({ event, backlog: true, clockOffset, relay }))),
  );
  // The subscription may be storing a recent request at this moment, so none counts as gone that a relay still has.
  const recent = requests.filter(({ event }) => clock.now() - event.created_at * SECOND < TIMING.clockSkew);
  const gone = (await unknown()).filter((id) => !recent.some(({ event }) => event.id === id));
  if (gone.length === 0) return;

  const answers = await earlierAnswers.find(gone.flatMap((id) => jobs.get(id) ?? []));
  const doubtful = gone.filter((id) => isPublic(id) && relaysWithoutResult(answers.get(id)).length > 0);
  const deletions = doubtful.length > 0 ? await search.find({ kinds: [DELETION], "#e": doubtful }) : [];
  const payments = gone.flatMap((id) => {
    const found = answers.get(id) ?? [];
    const delivered = !doubtful.includes(id) || isResultBesideDeletion(id, found, deletions);
    const events = found.map(({ event }) => event);
    return paymentsAmong(events, id, codec, delivered);
  });
  await store.write(async (tx) => {
    for (const payment of payments) {
      if (await tx.payments.add(payment)) tx.notify("invoiced", { wallet: payment.wallet, hash: payment.hash });
    }
  });
}

/** Returns the relays that have a job's feedback and lack its result, if it has one. Its customer may read only those. */
function relaysWithoutResult(answers: FoundEvent[] = []): string[] {
  const holders = answers.flatMap(({ event, relays }) => (event.kind === FEEDBACK ? [] : relays));
  return holders.length > 0 ? answers.flatMap(({ relays }) => relays.filter((url) => !holders.includes(url))) : [];
}

/** A customer deletes its request at least where it sent it, so the relays with the deletion include one that it reads. */
function isResultBesideDeletion(job: string, answers: FoundEvent[], deletions: FoundEvent[]): boolean {
  const result = answers.find(({ event }) => event.kind !== FEEDBACK);
  const customer = tagValue(result?.event.tags ?? [], "p");
  const urls = deletions.flatMap(({ event, relays }) =>
    event.pubkey === customer && tagValues(event.tags, "e").includes(job) ? relays : [],
  );
  return urls.length > 0 && urls.every((url) => result?.relays.includes(url));
}
