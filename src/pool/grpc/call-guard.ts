import { createHash } from "node:crypto";
import { type Metadata, type StatusObject, status } from "@grpc/grpc-js";
import { LRUCache } from "lru-cache";
import { JobError, messageOf, SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { secretKey } from "../../base/settings/formats.js";
import { Identity } from "../../nostr/identity.js";
import { RpcError } from "../../rpc/rpc-error.js";
import type { Access } from "../allow-list/access.js";

/** A gRPC status is sent in a header, and clients drop the connection if a header is too long. */
const MAX_DETAILS_BYTES = 600;

export interface IncomingCall {
  metadata: Metadata;
  getPeer(): string;
}

/** Checks every gRPC call against the allow-list, and turns errors into statuses that are safe to show the caller. */
export class CallGuard {
  readonly #access: Access;
  readonly #log: Logger;
  // Node ids by token. Cached because deriving a public key costs more than most calls do.
  readonly #nodes = new LRUCache<string, string>({ max: 10_000, memoMethod: nodeOf });

  constructor(access: Access, log: Logger) {
    this.#access = access;
    this.#log = log;
  }

  /** Returns the calling node's id. Throws an `RpcError` if the node may not make this call. */
  async authorize(call: IncomingCall, name: string): Promise<string> {
    const token = String(call.metadata.get("authorization")[0] ?? "");
    const node = token ? this.#nodes.memo(token) : createHash("sha256").update(call.getPeer()).digest("hex");
    const allowed = await this.#access.allows(node, name).catch(() => {
      throw new RpcError("UNAVAILABLE", "The pool cannot read its allow-list just now. Try again.");
    });
    if (allowed) return node;
    const who = token ? `the node ${node}` : "a node with no token";
    throw new RpcError("UNAUTHENTICATED", `The pool's allow-list does not let ${who} call ${name}.`);
  }

  /** Returns the gRPC status for an error. An unexpected error is logged, and its message is not sent. */
  statusOf(error: unknown, name: string): Pick<StatusObject, "code" | "details"> {
    const details = Buffer.from(messageOf(error)).toString("utf8", 0, MAX_DETAILS_BYTES);
    if (error instanceof RpcError) return { code: status[error.code], details };
    if (error instanceof SetupError || error instanceof JobError) return { code: status.INVALID_ARGUMENT, details };
    this.#log.error({ err: error, call: name }, "A call failed.");
    return { code: status.INTERNAL, details: `The pool failed to serve ${name}. Its log has the cause.` };
  }
}

function nodeOf(token: string): string {
  const key = /^[0-9a-f]{64}$/i.test(token) && secretKey.parse(token);
  if (key) return new Identity(key).pubkey;
  throw new RpcError(
    "UNAUTHENTICATED",
    "The authorization must be the node's token: a secret key as 64 hexadecimal characters, with no prefix.",
  );
}
