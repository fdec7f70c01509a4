import { type Clock, SECOND } from "../../base/clock.js";
import { retry } from "../../base/retry.js";
import { openReceipt } from "../../contextvm/receipt.js";
import { FEEDBACK, isResultKind } from "../../nip90/kinds.js";
import { type NostrEvent, tagValue } from "../../nostr/event.js";
import { type AskOptions, NoRelayError, type RelaySet } from "../../relay-client/relay-set.js";
import { StoreClosedError } from "../../store/store.js";
import type { Keyring } from "../routing/keyring.js";

const TIMEOUT = 10 * SECOND;
/** The shorter wait for a relay that is not connected or failed its last look-up, so that a hung one delays little. */
const GRACE = SECOND;
/** A relay that is connected and fails this often is taken to refuse such queries. */
const ATTEMPTS = 4;

export interface EarlierAnswersDeps {
  relays: RelaySet;
  keyring: Keyring;
  clock: Clock;
  signal: AbortSignal;
}

/** A request, and the service whose key answers it, if not the pool's. */
export interface AnswerableRequest {
  event: Pick<NostrEvent, "id">;
  service?: string;
}

/** Looks on the operator's relays for our own answers to requests. The relays remember what a restored database does not. */
export class EarlierAnswers {
  readonly #deps: EarlierAnswersDeps;
  /** The relays that were connected, and yet did not answer their last look-up. */
  readonly #failing = new Set<string>();

  constructor(deps: EarlierAnswersDeps) {
    this.#deps = deps;
  }

  /**
   * Returns the verified answers, by request id. `source` is the relay that the requests came from, and is waited for
   * the longest. While no relay is connected, this waits.
   */
  async find(requests: readonly AnswerableRequest[], source?: string): Promise<Map<string, NostrEvent[]>> {
    const { relays, keyring, clock, signal } = this.#deps;
    const filter = {
      authors: [...new Set(requests.map(({ service }) => keyring.of(service).pubkey))],
      "#e": requests.map(({ event }) => event.id),
      limit: Number.POSITIVE_INFINITY,
    };
    const answered = new Set<string>();
    const query = async (urls: readonly string[], options: AskOptions): Promise<NostrEvent[]> => {
      const { events, failures } = await relays.query(filter, { urls, ...options });
      for (const url of urls) if (!failures.some((failure) => failure.url === url)) answered.add(url);
      return events;
    };
    const none = (error: unknown): NostrEvent[] => {
      if (signal.aborted) throw new StoreClosedError();
      if (error instanceof NoRelayError) return [];
      throw error;
    };
    const first = source ? [source] : relays.urls;
    const found = await retry(clock, () => query(first, { timeout: TIMEOUT, grace: GRACE }), {
      when: (_, failures) => failures < ATTEMPTS || !relays.connected,
      signal,
    }).catch(none);
    // A relay that is merely slow may be the only one with an answer.
    const others = relays.links.flatMap(({ url, connected }) => (connected && !answered.has(url) ? url : []));
    const ask = (url: string): Promise<NostrEvent[]> =>
      query([url], { timeout: this.#failing.has(url) ? GRACE : TIMEOUT }).catch(none);
    found.push(...(await Promise.all(others.map(ask))).flat());
    for (const url of others) this.#failing.add(url);
    for (const url of answered) this.#failing.delete(url);

    const answers = new Map<string, NostrEvent[]>();
    for (const event of new Map(found.map((event) => [event.id, openReceipt(event, keyring.pool)])).values()) {
      if (event.kind !== FEEDBACK && !isResultKind(event.kind)) continue;
      const id = tagValue(event.tags, "e") ?? "";
      answers.get(id)?.push(event) ?? answers.set(id, [event]);
    }
    return answers;
  }
}
