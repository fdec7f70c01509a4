import { messageOf } from "../../base/errors.js";
import type { NodeMessage, PoolMessage, StreamReceiver, StreamSender } from "../../rpc/stream.js";
import { NodeSession, type NodeSessionDeps } from "./node-session.js";

/** The nodes that are connected to this process. */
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

  /** Serves the stream of a node that has been let in under this key. */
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

  #supersede(worker: string, name: string): void {
    const session = this.#byWorker.get(worker);
    if (session && session.name !== name) session.close(new Error("The node has joined again by another stream."));
  }
}
