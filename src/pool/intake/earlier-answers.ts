import { openReceipt } from "../../contextvm/receipt.js";
import { FEEDBACK, isResultKind } from "../../nip90/kinds.js";
import { type NostrEvent, tagValue } from "../../nostr/event.js";
import type { Keyring } from "../routing/keyring.js";
import type { FoundEvent, RelaySearch } from "./relay-search.js";

/** A request, and the service whose key answers it, if not the pool's. */
export interface AnswerableRequest {
  event: Pick<NostrEvent, "id">;
  service?: string;
}

/** Looks on the operator's relays for our own answers to requests. The relays remember what a restored database does not. */
export class EarlierAnswers {
  readonly #search: RelaySearch;
  readonly #keyring: Keyring;

  constructor(search: RelaySearch, keyring: Keyring) {
    this.#search = search;
    this.#keyring = keyring;
  }

  /**
   * Returns the answers, by request id. `source` is the relay that the requests came from, and is always waited for.
   * While no relay is connected, this waits.
   */
  async find(requests: readonly AnswerableRequest[], source?: string): Promise<Map<string, FoundEvent[]>> {
    const filter = {
      authors: [...new Set(requests.map(({ service }) => this.#keyring.of(service).pubkey))],
      "#e": requests.map(({ event }) => event.id),
    };
    const answers = new Map<string, FoundEvent[]>();
    for (const { event: published, relays } of await this.#search.find(filter, { source })) {
      const event = openReceipt(published, this.#keyring.pool);
      if (event.kind !== FEEDBACK && !isResultKind(event.kind)) continue;
      const id = tagValue(event.tags, "e") ?? "";
      answers.set(id, [...(answers.get(id) ?? []), { event, relays }]);
    }
    return answers;
  }
}
