import { messageOf } from "../../base/errors.js";
import type { KeepAlive, NodeMessage, PoolMessage, StreamReceiver, StreamSender } from "../../rpc/stream.js";
import { keepBlockedNode } from "./blocked-nodes.js";
import { NodeSession, type NodeSessionDeps } from "./node-session.js";

/**
 * The job streams that are open to this pool process. It passes the store's notifications to the stream that they
 * concern.
 */
export class NodeSessions {
  readonly #deps: NodeSessionDeps;
  readonly #byWorker = new Map<string, NodeSession>();

  constructor(deps: NodeSessionDeps) {
    this.#deps = deps;
    deps.store.on("revoked", ({ worker, token, outcome }) => {
      const reason = outcome === "cancelled" || outcome === "expired" ? outcome : "lost";
      this.#byWorker.get(worker)?.claims.revoke(token, reason);
    });
    deps.store.on("credited", ({ worker, token, paid }) => this.#byWorker.get(worker)?.claims.credit(token, paid));
    deps.store.on("joined", ({ worker, session }) => this.#supersede(worker, session));
  }

  /** Serves a new stream. The caller must have authenticated `node`, the node's public key. */
  accept(node: string, sender: StreamSender<PoolMessage>): StreamReceiver<NodeMessage> {
    let receiver: StreamReceiver<NodeMessage> | undefined;
    return {
      receive: (message) => {
        if (receiver) receiver.receive(message);
        else receiver = this.#open(node, message, sender);
      },
      closed: () => receiver?.closed(),
    };
  }

  /** Keeps the claims of a node process whose event loop is blocked. The caller must have authenticated `node`. */
  keepAlive(node: string, message: KeepAlive): Promise<void> {
    return keepBlockedNode(this.#deps, node, message);
  }

  close(): void {
    for (const session of this.#byWorker.values()) session.close(new Error("The pool is shutting down."));
  }

  #open(node: string, first: NodeMessage, sender: StreamSender<PoolMessage>): StreamReceiver<NodeMessage> {
    const { log } = this.#deps;
    let session: NodeSession;
    try {
      session = new NodeSession(node, first, sender, this.#deps);
    } catch (error) {
      log.warn({ node }, `A node could not join: ${messageOf(error)}`);
      sender.close(error as Error);
      return { receive() {}, closed() {} };
    }
    this.#supersede(session.id, session.name);
    this.#byWorker.set(session.id, session);
    log.info({ node }, "A node has joined.");
    session.ended.addEventListener("abort", () => {
      this.#byWorker.delete(session.id);
      log.info({ node }, "A node has left.");
    });
    return session;
  }

  /** A node process has one stream at a time, so a newer one, to any pool process, closes the older. */
  #supersede(worker: string, name: string): void {
    const session = this.#byWorker.get(worker);
    if (session && session.name !== name) session.close(new Error("The node has joined again by another stream."));
  }
}
