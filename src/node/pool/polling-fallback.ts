import { hasRpcCode } from "../../rpc/rpc-error.js";
import type { Connect, NodeMessage, StreamSender } from "../../rpc/stream.js";
import { PolledStream } from "./polling/polled-stream.js";
import type { PollingDeps } from "./polling/poller.js";
import { PollingState } from "./polling/polling-state.js";

/**
 * Adds support for foreign pools, which have only the `PoolConnector` service. Each connection tries the job stream
 * first. Only if the pool answers UNIMPLEMENTED does a `PolledStream` take its place, unnoticed by the rest of the node.
 *
 * If `refusal` is given, the node does not poll, and the connection closes with that error instead.
 */
export function withPollingFallback(openStream: Connect, deps: Omit<PollingDeps, "state">, refusal?: Error): Connect {
  const state = new PollingState();
  return (receiver) => {
    /** The messages sent before the pool's first answer. They are replayed if the node falls back to polling. */
    let unanswered: [NodeMessage, (() => void)?][] | undefined = [];
    let sender: StreamSender<NodeMessage> = openStream({
      receive: (message) => {
        unanswered = undefined;
        receiver.receive(message);
      },
      closed: (error) => {
        if (!unanswered || !hasRpcCode(error, "UNIMPLEMENTED")) return receiver.closed(error);
        if (refusal) return receiver.closed(refusal);
        deps.lineage.enable();
        sender = new PolledStream(receiver, { ...deps, state });
        for (const [message, sent] of unanswered) sender.send(message, sent);
        unanswered = undefined;
      },
    });
    return {
      send(message, sent) {
        unanswered?.push([message, sent]);
        sender.send(message, sent);
      },
      close() {
        unanswered = undefined;
        sender.close();
      },
    };
  };
}
