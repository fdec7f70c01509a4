import { inBatches } from "../../base/batches.js";
import { MINUTE, offsetOf, SECOND, sleep, toSeconds } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import { openReceipt } from "../../contextvm/receipt.js";
import { FEEDBACK } from "../../nip90/kinds.js";
import { INVOICE_TOPIC } from "../../nip90/reply-events.js";
import { tagValue } from "../../nostr/event.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import type { AnswerableRequest } from "../intake/earlier-answers.js";
import type { EventIntake } from "../intake/event-intake.js";
import type { FoundEvent } from "../intake/relay-search.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import { bookForFinishedJobs, bookForLostJobs, type RecoveredPaymentsDeps } from "./recovered-payments.js";

const OVERLAP = 10 * MINUTE;
const RECONNECT_CHECK = 5 * SECOND;
const JOBS_PER_QUERY = 50;
/** The name of a cursor that belongs to no relay. It has the time from which a recovery that is under way searches. */
const UNFINISHED = "invoice recovery";
const NEVER = Number.MAX_SAFE_INTEGER;

export interface InvoiceRecoveryDeps extends RecoveredPaymentsDeps {
  /** The operator's relays. */
  urls: readonly string[];
  intake: EventIntake;
  registry: RunnerRegistry;
  signal: AbortSignal;
}

/**
 * Returns the time up to which the database was complete when the pool started. Call it before the relays' cursors
 * move. The time is stored for as long as `recoverInvoices` has a job to settle, in case the pool stops first.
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
  const { store, clock, signal } = deps;
  while (!signal.aborted) {
    const absent = new Set<RelayLink>();
    const waitEnd = await recoverOnce(deps, from, absent);
    if (waitEnd === NEVER) await store.write((tx) => tx.cursors.advance(UNFINISHED, [FEEDBACK], NEVER), "lazy");
    if (absent.size === 0) return;
    // A relay that was down may have the only copy of a request or a result.
    do await sleep(clock, RECONNECT_CHECK, signal);
    while (![...absent].some((link) => link.connected) && clock.now() < waitEnd && !signal.aborted);
  }
}

/** Adds the relays that could not be asked to `absent`. Returns when the first job stops waiting for them, if any waits. */
async function recoverOnce(deps: InvoiceRecoveryDeps, from: number, absent: Set<RelayLink>): Promise<number> {
  const { search, registry, identity } = deps;
  let waitEnd = NEVER;
  const since = toSeconds(from - OVERLAP);
  const authors = [identity.pubkey, ...registry.services.keys()];
  const filter = { authors, "#t": [INVOICE_TOPIC], since };
  const requestOf = ({ event: invoice }: FoundEvent): [string, AnswerableRequest] => {
    const job = tagValue(openReceipt(invoice, identity).tags, "e") ?? "";
    return [job, { event: { id: tagValue(invoice.tags, "e") ?? "" }, service: registry.services.get(invoice.pubkey) }];
  };
  for await (const invoices of search.pages(filter, { untilAnswered: true, absent })) {
    const requests = new Map(invoices.map(requestOf));
    for (const group of inBatches(requests, JOBS_PER_QUERY))
      waitEnd = Math.min(waitEnd, await recoverGroup(new Map(group), absent, deps));
    for (const group of inBatches(invoices, JOBS_PER_QUERY)) await bookForFinishedJobs(group, deps);
  }
  return waitEnd;
}

/** `jobs` maps each job's id to the id that its answers name. The two differ only for a ContextVM call's receipts. */
async function recoverGroup(
  jobs: Map<string, AnswerableRequest>,
  absent: Set<RelayLink>,
  deps: InvoiceRecoveryDeps,
): Promise<number> {
  const { store, search, intake, clock } = deps;
  const unknown = async (): Promise<string[]> => {
    const known = await store.read((tables) => tables.jobs.known([...jobs.keys()]));
    return [...jobs.keys()].filter((id) => !known.has(id));
  };
  // No relay has a ContextVM call, and none is to learn its id.
  const isPublic = (id: string): boolean => jobs.get(id)?.event.id === id;
  const ids = (await unknown()).filter(isPublic);
  const clockOffset = offsetOf(clock);
  const requests = ids.length > 0 ? await search.find({ ids }, { untilAnswered: true, absent }) : [];
  await intake.ingest(
    requests.flatMap(({ event, relays }) =>
      relays.map((relay) => ({ event, backlog: true, invoiced: true, clockOffset, relay })),
    ),
  );
  // The subscription may be storing a recent request at this moment, so none counts as gone that a relay still has.
  const gone = (await unknown()).filter((id) => !requests.some(({ event }) => event.id === id));
  if (gone.length === 0) return NEVER;
  return bookForLostJobs(new Map([...jobs].filter(([id]) => gone.includes(id))), absent, deps);
}
