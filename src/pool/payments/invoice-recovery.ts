import { backoff } from "../../base/backoff.js";
import { inBatches } from "../../base/batches.js";
import { HOUR, MINUTE, offsetOf, SECOND, sleep, toSeconds } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import { openReceipt } from "../../contextvm/receipt.js";
import { FEEDBACK } from "../../nip90/kinds.js";
import { INVOICE_TOPIC } from "../../nip90/reply-events.js";
import { tagValue } from "../../nostr/event.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import type { Transaction } from "../../store/transaction.js";
import type { AnswerableRequest } from "../intake/earlier-answers.js";
import type { EventIntake } from "../intake/event-intake.js";
import type { FoundEvent } from "../intake/relay-search.js";
import type { RunnerRegistry } from "../routing/runner-registry.js";
import {
  bookForFinishedJobs,
  bookForLostJobs,
  type RecoveredPaymentsDeps,
  type RecoveryPass,
} from "./recovered-payments.js";

const OVERLAP = 10 * MINUTE;
const RECONNECT_CHECK = 5 * SECOND;
/** How long a job waits for a relay that may have its request or its result. It is what a paid job waits for a node. */
const RELAY_WAIT = TIMING.paidJobTtl;
/** How often the rest of that wait is stored. It is no date, so that a wrong clock cannot shorten it. */
const SAVE_INTERVAL = 10 * MINUTE;
const JOBS_PER_QUERY = 50;
// The names of two cursors that belong to no relay. They hold the state of a recovery that is under way, or else NONE.
const SEARCH_FROM = "invoice recovery";
const WAIT_LEFT = "invoice recovery wait";
const NONE = Number.MAX_SAFE_INTEGER;

export interface InvoiceRecoveryDeps extends RecoveredPaymentsDeps {
  /** The operator's relays. */
  urls: readonly string[];
  intake: EventIntake;
  registry: RunnerRegistry;
  signal: AbortSignal;
}

export interface InvoiceRecovery {
  /** The time up to which the database was complete when the pool started. */
  from: number;
  /** For how long a restore still waits for the relays that do not answer. It is NONE after an ordinary restart. */
  waitLeft: number;
}

/** Call it before the relays' cursors move. The state is stored until `recoverInvoices` ends, in case the pool stops first. */
export function beginInvoiceRecovery(
  { store, urls }: InvoiceRecoveryDeps,
  restored: boolean,
): Promise<InvoiceRecovery> {
  return store.write(async (tx) => {
    const { cursors, now } = tx;
    const stored = async (name: string): Promise<number> => (await cursors.forRelay(name)).get(FEEDBACK) ?? NONE;
    const times: number[] = [];
    for (const url of urls) times.push(...(await cursors.forRelay(url)).values());
    const latest = times.length > 0 ? Math.max(...times) : now - TIMING.requestTtl;
    const from = Math.min(latest, now, await stored(SEARCH_FROM));
    const recovery = { from, waitLeft: restored ? RELAY_WAIT : await stored(WAIT_LEFT) };
    await save(tx, recovery);
    return recovery;
  });
}

/**
 * Finds the invoices that we have published for jobs that the database lacks, as it does after a restore. The backlog
 * does not bring all of those jobs back: a request may be too old for it, or have been deleted or have expired.
 */
export async function recoverInvoices(
  deps: InvoiceRecoveryDeps,
  { from, waitLeft }: InvoiceRecovery,
  onSearched: () => void,
): Promise<void> {
  const { store, clock, signal } = deps;
  const waitEnd = clock.monotonic() + Math.min(waitLeft, RELAY_WAIT);
  const timeLeft = (): number => Math.max(0, Math.round(waitEnd - clock.monotonic()));
  for (let passes = 1; ; passes++) {
    const pass = { absent: new Set<RelayLink>(), mayWait: timeLeft() > 0 };
    const waiting = await recoverOnce(deps, from, pass);
    onSearched();
    // A relay that did not answer may have the only copy of an invoice, a request or a result.
    if (pass.absent.size === 0 || !pass.mayWait || (waitLeft === NONE && !waiting)) break;
    const retryAt = clock.monotonic() + backoff(passes, RECONNECT_CHECK, HOUR);
    const mayRetry = (): boolean => clock.monotonic() >= retryAt && [...pass.absent].some((link) => link.connected);
    for (let waited = 0; timeLeft() > 0 && !mayRetry(); waited += RECONNECT_CHECK) {
      if (waited % SAVE_INTERVAL === 0) await store.write((tx) => save(tx, { from, waitLeft: timeLeft() }), "lazy");
      await sleep(clock, RECONNECT_CHECK, signal);
      if (signal.aborted) return;
    }
  }
  await store.write((tx) => save(tx, { from: NONE, waitLeft: NONE }), "lazy");
}

async function save({ cursors }: Transaction, { from, waitLeft }: InvoiceRecovery): Promise<void> {
  await cursors.advance(SEARCH_FROM, [FEEDBACK], from);
  await cursors.advance(WAIT_LEFT, [FEEDBACK], waitLeft);
}

/** Returns whether any job waits for an absent relay. */
async function recoverOnce(deps: InvoiceRecoveryDeps, from: number, pass: RecoveryPass): Promise<boolean> {
  const { search, registry, identity } = deps;
  const { absent } = pass;
  let waiting = false;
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
      if (await recoverGroup(new Map(group), pass, deps)) waiting = true;
    for (const group of inBatches(invoices, JOBS_PER_QUERY)) await bookForFinishedJobs(group, deps);
  }
  return waiting;
}

/** `jobs` maps each job's id to the id that its answers name. The two differ only for a ContextVM call's receipts. */
async function recoverGroup(
  jobs: Map<string, AnswerableRequest>,
  pass: RecoveryPass,
  deps: InvoiceRecoveryDeps,
): Promise<boolean> {
  const { store, search, intake, clock } = deps;
  const { absent } = pass;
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
  return gone.length > 0 && bookForLostJobs(new Map([...jobs].filter(([id]) => gone.includes(id))), pass, deps);
}
