import { LRUCache } from "lru-cache";
import type { Cancel } from "../../base/clock.js";
import { JobError, SetupError } from "../../base/errors.js";
import { type Fields, fieldsOf, isRecord } from "../../base/json.js";
import { RateLimiter } from "../../base/rate-limiter.js";
import { initializeResult, profileTags } from "../../contextvm/announcements.js";
import { fitsMessage, replyEventTo } from "../../contextvm/envelope.js";
import {
  INVALID_PARAMS,
  INVALID_REQUEST,
  METHOD_NOT_FOUND,
  parseMessage,
  type RpcId,
  rpcError,
  rpcResult,
  SUPPORTS_TRANSFERS,
  toRpcId,
} from "../../contextvm/messages.js";
import { TRANSFER, transferFrame } from "../../contextvm/transfer.js";
import { errorResult } from "../../mcp/result-content.js";
import type { EventTemplate, Tag } from "../../nostr/event.js";
import { renderAnnounced } from "../../template/announced-template.js";
import type { PoolFiles } from "../files/pool-files.js";
import { CallJobs, type CallJobsDeps } from "./call-jobs.js";
import { IncomingTransfers } from "./incoming-transfers.js";
import { MessageReader, type MessageReaderDeps, type ReceivedMessage } from "./message-reader.js";
import type { ToolCatalog } from "./tool-catalog.js";

const MAX_ERROR_LENGTH = 1000;

export interface ContextVmServerDeps extends MessageReaderDeps, CallJobsDeps {
  catalog: ToolCatalog;
  files: Pick<PoolFiles, "maxEventBytes">;
}

/**
 * Serves the catalog's tools by ContextVM, which is MCP over Nostr, while there are any. A valid `tools/call` becomes a
 * job, whose replies go through the outbox. Every other request is answered at once, and nothing of it is stored.
 */
export class ContextVmServer {
  readonly #deps: ContextVmServerDeps;
  readonly #jobs: CallJobs;
  readonly #transfers: IncomingTransfers;
  readonly #replies: RateLimiter;
  /** Limits the costly reads of the database that a message can cause. */
  readonly #searches: RateLimiter;
  /**
   * The clients that have offered to take chunks, which they do in their first message. CEP-22 lets us send chunks to
   * any other only after its `accept`, and the SDK's client never sends one.
   */
  readonly #takingChunks = new LRUCache<string, true>({ max: 10_000 });

  constructor(deps: ContextVmServerDeps) {
    const { limits, clock } = deps;
    this.#deps = deps;
    this.#jobs = new CallJobs(deps);
    this.#transfers = new IncomingTransfers(limits);
    this.#replies = new RateLimiter(clock, limits.requestsPerCustomerMinute, limits.directRepliesPerMinute);
    this.#searches = new RateLimiter(clock, limits.refusalsPerCustomerMinute, limits.refusalsPerMinute);
  }

  /** Listens on the relays whenever the catalog has tools. */
  start(): void {
    const { catalog } = this.#deps;
    const reader = new MessageReader(this.#deps, (message) => this.#handle(message, message.event.content));
    let unfollow: Cancel | undefined;
    catalog.on("changed", () => {
      if (catalog.tools.size === 0) unfollow?.();
      unfollow = catalog.tools.size > 0 ? (unfollow ?? reader.follow()) : undefined;
    });
  }

  async #handle(from: ReceivedMessage, content: string): Promise<void> {
    const message = parseMessage(content);
    if (message.type === "response") return;
    if (message.type === "malformed") return this.#reply(from, message.reply);
    const { method, params } = message;
    const { pubkey, tags } = from.event;
    if (tags.some(([name]) => name === SUPPORTS_TRANSFERS)) this.#takingChunks.set(pubkey, true);
    else if (method === "initialize") this.#takingChunks.delete(pubkey);
    if (message.type === "notification") return this.#onNotification(from, method, params);
    const { id } = message;
    const { server } = this.#deps.catalog;
    switch (method) {
      case "initialize":
        return this.#reply(from, rpcResult(id, initializeResult(server, params.protocolVersion)), profileTags(server));
      case "ping":
        return this.#reply(from, rpcResult(id, {}));
      case "tools/list":
        return this.#list(from, id, params.cursor);
      case "tools/call":
        return this.#call(from, id, params);
      default:
        return this.#reply(from, rpcError(id, METHOD_NOT_FOUND, "Method not found"));
    }
  }

  /** Sends as many tools as fit in one event. The cursor is the index of the next. */
  #list(from: ReceivedMessage, id: RpcId, cursor: unknown = "0"): void {
    const { catalog, files } = this.#deps;
    const { tools, prices } = catalog.server;
    if (!this.#replies.allows(from.event.pubkey)) return;
    if (typeof cursor !== "string" || !/^\d+$/.test(cursor)) {
      this.#reply(from, rpcError(id, INVALID_PARAMS, "The cursor is not one that this server gave."));
      return;
    }
    const first = Number(cursor);
    let page = tools.slice(first);
    while (page.length > 1 && !fitsMessage(JSON.stringify([page, prices]), Boolean(from.wrap), files.maxEventBytes))
      page = page.slice(0, Math.ceil(page.length / 2));
    const next = first + page.length;
    this.#reply(from, rpcResult(id, { tools: page, nextCursor: next < tools.length ? `${next}` : undefined }), prices);
  }

  async #call(from: ReceivedMessage, id: RpcId, { name, arguments: input = {}, _meta }: Fields): Promise<void> {
    const { catalog, clock } = this.#deps;
    const key = typeof name === "string" ? name : "";
    // The tool's node may have just joined another pool process, which would accept the call while this one refused it.
    if (!catalog.tools.has(key) && this.#searches.spend(from.event.pubkey)) await catalog.reload();
    const offered = catalog.tools.get(key);
    if (!offered) return this.#refuse(from, rpcError(id, INVALID_PARAMS, "There is no such tool. List them again."));
    if (!isRecord(input)) return this.#refuse(from, rpcError(id, INVALID_PARAMS, "The arguments must be an object."));
    let draft: EventTemplate;
    try {
      draft = renderAnnounced(offered.action, input, clock.now());
    } catch (error) {
      if (!(error instanceof JobError || error instanceof SetupError)) throw error;
      return this.#refuse(from, rpcResult(id, errorResult(error.message.slice(0, MAX_ERROR_LENGTH).toWellFormed())));
    }
    const progressToken = toRpcId(fieldsOf(_meta).progressToken);
    const chunks = progressToken !== undefined && this.#takingChunks.get(from.event.pubkey) === true;
    const out = offered.tool.outputSchema && offered.action.sockets.out;
    return this.#jobs.store(from, draft, { id, progressToken, chunks, wrap: from.wrap, out });
  }

  async #onNotification(from: ReceivedMessage, method: string, params: Fields): Promise<void> {
    const { pubkey } = from.event;
    const requestId = method === "notifications/cancelled" ? toRpcId(params.requestId) : undefined;
    if (requestId !== undefined) return this.#jobs.cancel(pubkey, requestId, () => this.#searches.spend(pubkey));
    const token = toRpcId(params.progressToken);
    const frame = fieldsOf(params.cvm);
    if (method !== "notifications/progress" || frame.type !== TRANSFER || token === undefined) return;

    // A frame in clear must not end a wrapped transfer, or the reply would be in clear too.
    const key = `${pubkey} ${Boolean(from.wrap)} ${token}`;
    let whole: string | undefined;
    try {
      if (frame.frameType === "start") {
        this.#transfers.start(key, frame);
        this.#takingChunks.set(pubkey, true);
        this.#reply(from, transferFrame(token, 2, "accept"));
      } else if (frame.frameType === "chunk") this.#transfers.add(key, params.progress, frame.data);
      else if (frame.frameType === "abort") this.#transfers.abort(key);
      else if (frame.frameType === "end") whole = this.#transfers.end(key);
    } catch (error) {
      if (!(error instanceof JobError)) throw error;
      // The request's own id is in the lost chunks. Clients match a response by its `e` tag.
      if (frame.frameType === "end") return this.#refuse(from, rpcError(token, INVALID_REQUEST, error.message));
      this.#reply(from, transferFrame(token, 2, "abort", { reason: error.message }));
    }
    if (whole !== undefined) await this.#handle(from, whole);
  }

  /** A late copy of a call that is a job already must not get a second outcome. */
  async #refuse(from: ReceivedMessage, response: Fields): Promise<void> {
    const { id, pubkey } = from.event;
    if (this.#replies.allows(pubkey) && !(await this.#jobs.isStored(id))) this.#reply(from, response);
  }

  #reply(to: ReceivedMessage, message: Fields, tags?: Tag[]): void {
    const { relays, identity, clock } = this.#deps;
    if (!this.#replies.spend(to.event.pubkey)) return;
    const event = replyEventTo(to, JSON.stringify(message), identity, clock.now(), tags);
    void relays.link(to.relay).publish("sig" in event ? event : identity.sign(event));
  }
}
