import { type Fields, fieldsOf, isRecord, parseJson } from "../base/json.js";
import type { Tag } from "../nostr/event.js";

/** The ephemeral kind of every ContextVM message. Its content is one JSON-RPC message. */
export const MESSAGE = 25_910;
export const GIFT_WRAP = 1059;
export const EPHEMERAL_GIFT_WRAP = 21_059;

export const LIGHTNING = "bitcoin-lightning-bolt11";
export const SUPPORTS_TRANSFERS = "support_oversized_transfer";
/** What we support. A client may skip `initialize`, and we keep no sessions, so every reply says it. */
export const SUPPORT_TAGS: readonly Tag[] = [
  ["support_encryption"],
  ["support_encryption_ephemeral"],
  [SUPPORTS_TRANSFERS],
  ["pmi", LIGHTNING],
  ["payment_interaction", "transparent"],
];

const PARSE_ERROR = -32_700;
export const INVALID_REQUEST = -32_600;
export const METHOD_NOT_FOUND = -32_601;
export const INVALID_PARAMS = -32_602;

/** A client chooses its ids and progress tokens, and we store and repeat them. */
const MAX_ID_LENGTH = 256;

export type RpcId = string | number;

/** A JSON-RPC message from a client. */
export type ClientMessage =
  | { type: "request"; id: RpcId; method: string; params: Fields }
  | { type: "notification"; method: string; params: Fields }
  | { type: "response" }
  | { type: "malformed"; reply: Fields };

export function toRpcId(value: unknown): RpcId | undefined {
  return typeof value === "number" || (typeof value === "string" && value.length <= MAX_ID_LENGTH) ? value : undefined;
}

export function parseMessage(content: string): ClientMessage {
  const value = parseJson(content);
  if (value === undefined) return { type: "malformed", reply: rpcError(null, PARSE_ERROR, "Parse error") };
  const fields = fieldsOf(value);
  const { jsonrpc, method, params = {} } = fields;
  // Answering a response could start an endless exchange with another server.
  if (method === undefined && ("result" in fields || "error" in fields)) return { type: "response" };
  const id = toRpcId(fields.id);
  if (jsonrpc !== "2.0" || typeof method !== "string" || !isRecord(params) || ("id" in fields && id === undefined))
    return { type: "malformed", reply: rpcError(id ?? null, INVALID_REQUEST, "Invalid Request") };
  return id === undefined ? { type: "notification", method, params } : { type: "request", id, method, params };
}

export function rpcResult(id: RpcId, result: object): Fields {
  return { jsonrpc: "2.0", id, result };
}

export function rpcError(id: RpcId | null, code: number, message: string): Fields {
  return { jsonrpc: "2.0", id, error: { code, message } };
}

/** Builds the notification `notifications/<name>`. */
export function notification(name: string, params: Fields): Fields {
  return { jsonrpc: "2.0", method: `notifications/${name}`, params };
}

/** CEP-8 counts in whole sats. The invoice has the exact amount. */
export function toSats(msats: number): number {
  return Math.ceil(msats / 1000);
}
