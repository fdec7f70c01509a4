import { type Clock, SECOND } from "../../base/clock.js";
import { retry } from "../../base/retry.js";
import { waitAtMost } from "../../base/timeout.js";
import { openReceipt } from "../../contextvm/receipt.js";
import { FEEDBACK, isResultKind } from "../../nip90/kinds.js";
import { type Filter, type NostrEvent, tagValue } from "../../nostr/event.js";
import { resultOfRejection } from "../../relay-client/reasons.js";
import type { RelayLink } from "../../relay-client/relay-link.js";
import { NoRelayError, type RelaySet } from "../../relay-client/relay-set.js";
import { StoreClosedError } from "../../store/store.js";
import type { Keyring } from "../routing/keyring.js";

/** How long a relay that is slow, fails or has lost its connection is waited for. It may be the only one with an answer. */
const TIMEOUT = 40 * SECOND;
/** The shorter wait for a relay that has let that time pass, so that a hung one delays only one look-up. */
const GRACE = SECOND;
/** How long after the first look-up a relay is waited for that has never connected. A dead one delays each start by this. */
const CONNECT_TIMEOUT = 3 * SECOND;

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

function isFinalRefusal(error: unknown): boolean {
  return (
    error instanceof NoRelayError && error.failures.some(({ reason }) => resultOfRejection(reason).status === "refused")
  );
}

/** Looks on the operator's relays for our own answers to requests. The relays remember what a restored database does not. */
export class EarlierAnswers {
  readonly #deps: EarlierAnswersDeps;
  /** The relays that did not answer their last look-up within `TIMEOUT`. */
  readonly #failing = new Set<string>();
  #connectDeadline: number | undefined;

  constructor(deps: EarlierAnswersDeps) {
    this.#deps = deps;
  }

  /**
   * Returns the verified answers, by request id. `source` is the relay that the requests came from, and is always
   * waited for. While no relay is connected, this waits.
   */
  async find(requests: readonly AnswerableRequest[], source?: string): Promise<Map<string, NostrEvent[]>> {
    const { relays, keyring, clock, signal } = this.#deps;
    const filter = {
      authors: [...new Set(requests.map(({ service }) => keyring.of(service).pubkey))],
      "#e": requests.map(({ event }) => event.id),
      limit: Number.POSITIVE_INFINITY,
    };
    const askAll = async (): Promise<NostrEvent[]> => {
      const replies = await Promise.all(relays.links.map((link) => this.#ask(link, filter, link.url === source)));
      signal.throwIfAborted();
      if (!relays.connected && !replies.some(Boolean)) throw new NoRelayError("No relay is connected.", []);
      return replies.flatMap((events) => events ?? []);
    };
    const found = await retry(clock, askAll, { when: (error) => error instanceof NoRelayError, signal }).catch(
      (error: unknown) => {
        throw signal.aborted ? new StoreClosedError() : error;
      },
    );

    const answers = new Map<string, NostrEvent[]>();
    for (const event of new Map(found.map((event) => [event.id, openReceipt(event, keyring.pool)])).values()) {
      if (event.kind !== FEEDBACK && !isResultKind(event.kind)) continue;
      const id = tagValue(event.tags, "e") ?? "";
      answers.get(id)?.push(event) ?? answers.set(id, [event]);
    }
    return answers;
  }

  /** Returns what one relay has, or `undefined` if it has not answered in the time that it is given. */
  async #ask(link: RelayLink, filter: Filter, isSource: boolean): Promise<NostrEvent[] | undefined> {
    const { relays, clock, signal } = this.#deps;
    this.#connectDeadline ??= clock.monotonic() + CONNECT_TIMEOUT;
    if (link.status === "dead" && relays.connected) return undefined;
    const failing = this.#failing.has(link.url);
    const answer = this.#query(link, filter, !failing);
    // The query goes on after the wait, so that a late answer earns the relay the full wait again.
    if (failing && !isSource) return waitAtMost(clock, GRACE, answer, signal);
    if (link.status !== "new") return answer;
    const early = await waitAtMost(clock, Math.max(0, this.#connectDeadline - clock.monotonic()), answer, signal);
    return early ?? (link.status === "new" ? undefined : answer);
  }

  async #query(link: RelayLink, filter: Filter, retries: boolean): Promise<NostrEvent[] | undefined> {
    const { relays, clock, signal } = this.#deps;
    const deadline = clock.monotonic() + TIMEOUT;
    const timeLeft = (): number => Math.max(0, deadline - clock.monotonic());
    const answer = await retry(clock, () => relays.query(filter, { urls: [link.url], timeout: timeLeft() }), {
      when: (error) => retries && !isFinalRefusal(error) && link.status !== "dead" && timeLeft() > 0,
      signal,
    }).catch(() => undefined);
    if (answer || link.status === "dead") this.#failing.delete(link.url);
    else this.#failing.add(link.url);
    return answer?.events;
  }
}
