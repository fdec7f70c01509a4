import { RpcError } from "../../rpc/rpc-error.js";
import type { Connect, NodeMessage, StreamSender } from "../../rpc/stream.js";
import { JobLineage } from "./job-lineage.js";
import { PolledStream } from "./polling/polled-stream.js";
import type { PollingDeps } from "./polling/poller.js";
import { PollingState } from "./polling/polling-state.js";

/**
 * The way to a pool that may have nothing but `PoolConnector`. Each connection tries the job stream first, and on
 * UNIMPLEMENTED goes on with polls that look the same to the rest of the node.
 */
export class PoolLink {
  readonly lineage = new JobLineage();
  readonly #stream: Connect;
  readonly #deps: PollingDeps;
  readonly #refusal?: Error;

  /** With a `refusal`, the node does not poll, and is told that instead. */
  constructor(stream: Connect, deps: Omit<PollingDeps, "claims" | "lineage">, refusal?: Error) {
    this.#refusal = refusal;
    this.#stream = stream;
    this.#deps = { ...deps, claims: new PollingState(), lineage: this.lineage };
  }

  readonly connect: Connect = (receiver) => {
    /** What has been sent while it is not known who serves it. */
    let unanswered: [NodeMessage, (() => void)?][] | undefined = [];
    let sender: StreamSender<NodeMessage> = this.#stream({
      receive: (message) => {
        unanswered = undefined;
        receiver.receive(message);
      },
      closed: (error) => {
        if (!unanswered || !(error instanceof RpcError) || error.code !== "UNIMPLEMENTED")
          return receiver.closed(error);
        if (this.#refusal) return receiver.closed(this.#refusal);
        this.lineage.enable();
        sender = new PolledStream(receiver, this.#deps);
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
