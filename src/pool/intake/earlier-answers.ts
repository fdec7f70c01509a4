import { type Clock, SECOND } from "../../base/clock.js";
import { retry } from "../../base/retry.js";
import { openReceipt } from "../../contextvm/receipt.js";
import { FEEDBACK, isResultKind } from "../../nip90/kinds.js";
import { type NostrEvent, tagValue } from "../../nostr/event.js";
import { type AskOptions, NoRelayError, type RelaySet } from "../../relay-client/relay-set.js";
import { StoreClosedError } from "../../store/store.js";
import type { Keyring } from "../routing/keyring.js";

const TIMEOUT = 10 * SECOND;
/** How long the other relays get once one has answered, so that one that hangs holds little up. */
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
    const query = async (options: AskOptions): Promise<NostrEvent[]> => (await relays.query(filter, options)).events;
    const none = (error: unknown): NostrEvent[] => {
      if (signal.aborted) throw new StoreClosedError();
      if (error instanceof NoRelayError) return [];
      throw error;
    };
    const first = source ? [source] : relays.urls;
    const found = await retry(clock, () => query({ urls: first, timeout: TIMEOUT, grace: GRACE }), {
      when: (_, failures) => failures < ATTEMPTS || !relays.connected,
      signal,
    }).catch(none);
    const others = relays.links.flatMap(({ url, connected }) => (connected && !first.includes(url) ? url : []));
    found.push(...(await query({ urls: others, timeout: GRACE }).catch(none)));

    const answers = new Map<string, NostrEvent[]>();
    for (const event of new Map(found.map((event) => [event.id, openReceipt(event, keyring.pool)])).values()) {
      if (event.kind !== FEEDBACK && !isResultKind(event.kind)) continue;
      const id = tagValue(event.tags, "e") ?? "";
      answers.get(id)?.push(event) ?? answers.set(id, [event]);
    }
    return answers;
  }
}
