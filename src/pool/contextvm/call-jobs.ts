import { LRUCache } from "lru-cache";
import type { RpcId } from "../../contextvm/messages.js";
import { isStoredCall, type ToolCall, toolCallOf, toStoredCall } from "../../contextvm/stored-call.js";
import type { EventTemplate } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import type { Store } from "../../store/store.js";
import type { EventIntake } from "../intake/event-intake.js";
import type { JobWriter } from "../jobs/job-writer.js";
import type { ReceivedMessage } from "./message-reader.js";

/** How many of a customer's open jobs are searched for the one that it cancels. */
const MAX_SEARCHED = 200;

export interface CallJobsDeps {
  store: Store;
  intake: EventIntake;
  writer: JobWriter;
  identity: Identity;
}

/** Stores calls as jobs, and cancels them. A cancellation names its call by the JSON-RPC id, not by the event's. */
export class CallJobs {
  readonly #deps: CallJobsDeps;
  /** The job ids of recent calls, by customer and JSON-RPC id. Each resolves once its job is stored. */
  readonly #recent = new LRUCache<string, Promise<string>>({ max: 10_000 });

  constructor(deps: CallJobsDeps) {
    this.#deps = deps;
  }

  async store({ event, relay }: ReceivedMessage, draft: EventTemplate, call: ToolCall): Promise<void> {
    const { intake, identity } = this.#deps;
    const request = toStoredCall(event, draft, call, identity);
    const { id } = event;
    const stored = intake.ingest([{ event: request, backlog: false, relay, verified: true }]).then(() => id);
    this.#recent.set(keyOf(event.pubkey, call.id), stored);
    await stored;
  }

  async isStored(id: string): Promise<boolean> {
    return (await this.#deps.store.read((tables) => tables.jobs.known([id]))).has(id);
  }

  /** `maySearch` is asked before the database is searched for an older call, which takes a scan of the open jobs. */
  async cancel(customer: string, rpcId: RpcId, maySearch: () => boolean): Promise<void> {
    const id = await (this.#recent.get(keyOf(customer, rpcId)) ?? (maySearch() && this.#search(customer, rpcId)));
    if (id) await this.#deps.writer.apply(id, { type: "cancel", author: customer });
  }

  async #search(customer: string, rpcId: RpcId): Promise<string | undefined> {
    const { store, identity } = this.#deps;
    const open = await store.read(async ({ jobHistory }) =>
      jobHistory.findBySeq(await jobHistory.search({ open: true, customer }, 0, Number.MAX_SAFE_INTEGER, MAX_SEARCHED)),
    );
    return open.find(({ event }) => isStoredCall(event) && toolCallOf(event, identity).id === rpcId)?.event.id;
  }
}

function keyOf(customer: string, id: RpcId): string {
  return customer + JSON.stringify(id);
}
