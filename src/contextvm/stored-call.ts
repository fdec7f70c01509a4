import type { EventTemplate, NostrEvent } from "../nostr/event.js";
import type { Identity } from "../nostr/identity.js";
import type { Sockets } from "../template/sockets.js";
import type { RpcId } from "./messages.js";

/** The pool decides these for a call, whatever the runner's template says. */
const OWN_TAGS = new Set(["p", "encrypted", "expiration", "relays"]);

/** What it takes to answer a `tools/call`. It is stored, so its fields keep their names. */
export interface ToolCall {
  id: RpcId;
  progressToken?: RpcId;
  /** Whether the client can take its result in chunks. */
  chunks: boolean;
  /** The kind of gift wrap that the call came in, if any. */
  wrap?: number;
  /** The tool's outputs, if it has an output schema. */
  out?: Sockets["out"];
}

/**
 * A call as it is stored: the NIP-90 request that the tool's template makes of its arguments, under the id and the key
 * of the client's verified event. So the rest of the pool treats it as any other job. It has no signature, and is never
 * published. No event from a relay can pose as one, since `toEvent` drops the field `call`.
 */
export interface StoredCall extends NostrEvent {
  /** The `ToolCall` as JSON, encrypted if the request is. */
  call: string;
}

export function isStoredCall(event: NostrEvent): event is StoredCall {
  return "call" in event;
}

/** A wrapped call becomes an encrypted request. */
export function toStoredCall(event: NostrEvent, draft: EventTemplate, call: ToolCall, pool: Identity): StoredCall {
  const { id, pubkey, created_at } = event;
  const tags = draft.tags.filter(([name = ""]) => !OWN_TAGS.has(name));
  const encrypt = (value: unknown): string => pool.encrypt(pubkey, JSON.stringify(value), "nip44");
  return {
    id,
    pubkey,
    created_at,
    kind: draft.kind,
    tags: [["p", pool.pubkey], ...(call.wrap ? [["encrypted"]] : tags)],
    content: call.wrap ? encrypt(tags) : "",
    sig: "",
    call: call.wrap ? encrypt(call) : JSON.stringify(call),
  };
}

export function toolCallOf({ pubkey, content, call }: StoredCall, pool: Identity): ToolCall {
  return JSON.parse(content ? pool.decrypt(pubkey, call) : call);
}
