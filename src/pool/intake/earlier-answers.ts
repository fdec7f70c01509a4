import { openReceipt, receiptReference } from "../../contextvm/receipt.js";
import { isStoredCall } from "../../contextvm/stored-call.js";
import { fileOfResult, fileTags } from "../../nip90/files.js";
import { FEEDBACK, isResultKind } from "../../nip90/kinds.js";
import { isEncrypted } from "../../nip90/request.js";
import { type NostrEvent, tagValue } from "../../nostr/event.js";
import type { StoredJob } from "../../store/tables/job-table.js";
import type { PoolFiles } from "../files/pool-files.js";
import { outcomeAmong, type PublishedHistory } from "../jobs/recovery.js";
import type { Keyring } from "../routing/keyring.js";
import type { FoundEvent, RelaySearch, SearchOptions } from "./relay-search.js";

/** A request, and the service whose key answers it, if not the pool's. */
export interface AnswerableRequest {
  event: Pick<NostrEvent, "id">;
  service?: string;
}

interface WholeRequest extends AnswerableRequest {
  event: NostrEvent;
}

export interface EarlierAnswersDeps {
  search: RelaySearch;
  keyring: Keyring;
  files: Pick<PoolFiles, "hasLost">;
  /** Returns the usable URLs in a request's `relays` tag. */
  namedRelays(request: NostrEvent, service?: string): string[];
  /** Returns, by job id, the notes of the refunds that were begun while the database lacked their jobs. */
  findRefunded(jobs: string[]): Promise<ReadonlyMap<string, unknown>>;
}

/** Looks on the operator's relays for our own answers to requests. The relays remember what a restored database does not. */
export class EarlierAnswers {
  readonly #deps: EarlierAnswersDeps;

  constructor(deps: EarlierAnswersDeps) {
    this.#deps = deps;
  }

  /** Like `histories`, for stored jobs. */
  ofJobs(jobs: readonly Pick<StoredJob, "event" | "record">[]): Promise<Map<string, PublishedHistory>> {
    return this.histories(jobs.map(({ event, record: { service } }) => ({ event, service })));
  }

  /** Returns the history of each job that has any answer, by its id. */
  async histories(requests: readonly WholeRequest[], options?: SearchOptions): Promise<Map<string, PublishedHistory>> {
    const references = requests.map(({ event, service }) => ({
      event: { id: isStoredCall(event) ? receiptReference(event.id, this.#deps.keyring.pool) : event.id },
      service,
    }));
    const jobs = await Promise.all(
      [...(await this.find(references, options))].map(async ([id, found]) => {
        const answers = found.map(({ event }) => event);
        const request = outcomeAmong(answers) ? undefined : requests.find(({ event }) => event.id === id);
        if (!request || isStoredCall(request.event)) return { id, answers };
        const urls = this.#deps.namedRelays(request.event, request.service);
        return { id, answers: [...answers, ...(await this.resultsOn(urls, request))] };
      }),
    );
    const billed = jobs.filter(({ answers }) => !outcomeAmong(answers) && isBilled(answers));
    const refunded = billed.length > 0 ? await this.#deps.findRefunded(billed.map(({ id }) => id)) : new Map();
    const histories = new Map<string, PublishedHistory>();
    for (const { id, answers } of jobs)
      histories.set(id, { answers, refunded: refunded.has(id), fileLost: await this.isFileLost(answers) });
    return histories;
  }

  /** Our relays may have a job's feedback and lack its result, which the relays that its customer named have taken. */
  async resultsOn(urls: string[], { event, service }: AnswerableRequest): Promise<NostrEvent[]> {
    const { search, keyring } = this.#deps;
    const found = await search.findOutside({ authors: [keyring.of(service).pubkey], "#e": [event.id] }, urls);
    return found.filter(({ kind }) => isResultKind(kind));
  }

  /** Whether a billed job has ended in a result whose file the database lacks. */
  async isFileLost(answers: readonly NostrEvent[]): Promise<boolean> {
    const { keyring, files } = this.#deps;
    const result = outcomeAmong(answers);
    if (!result || fileTags(result.tags).length === 0 || !isBilled(answers)) return false;
    const { pubkey, tags, content } = result;
    const text = isEncrypted(result) ? keyring.withPubkey(pubkey).decrypt(tagValue(tags, "p") ?? "", content) : content;
    const link = fileOfResult(tags, text);
    return link !== undefined && files.hasLost(link);
  }

  /** Returns the answers, by request id, and the relays that have each. */
  async find(requests: readonly AnswerableRequest[], options?: SearchOptions): Promise<Map<string, FoundEvent[]>> {
    const filter = {
      authors: [...new Set(requests.map(({ service }) => this.#deps.keyring.of(service).pubkey))],
      "#e": requests.map(({ event }) => event.id),
    };
    const answers = new Map<string, FoundEvent[]>();
    for (const { event: published, relays } of await this.#deps.search.find(filter, options)) {
      const event = openReceipt(published, this.#deps.keyring.pool);
      if (event.kind !== FEEDBACK && !isResultKind(event.kind)) continue;
      const id = tagValue(event.tags, "e") ?? "";
      answers.set(id, [...(answers.get(id) ?? []), { event, relays }]);
    }
    return answers;
  }
}

function isBilled(answers: readonly NostrEvent[]): boolean {
  return answers.some(({ tags }) => tagValue(tags, "amount"));
}
