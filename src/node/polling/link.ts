import type { Clock } from "../../base/clock.js";
import { CallError, type Connector } from "../../rpc/connector.js";
import type { Connect, NodeMessage, StreamSender } from "../../rpc/stream.js";
import { Claims } from "./claims.js";
import { Lineage } from "./lineage.js";
import { PolledStream } from "./polled-stream.js";

/**
 * The way to a pool that may have nothing but `PoolConnector`. Each connection tries the job stream first, and on
 * UNIMPLEMENTED goes on with polls that look the same to the rest of the node.
 */
export class PoolLink {
  readonly lineage = new Lineage();
  readonly #stream: Connect;
  readonly #connector: Connector;
  readonly #clock: Clock;
  readonly #refusal?: Error;
  readonly #claims = new Claims();

  /** With a `refusal`, the node does not poll, and is told that instead. */
  constructor(stream: Connect, connector: Connector, clock: Clock, refusal?: Error) {
    this.#refusal = refusal;
    this.#stream = stream;
    this.#connector = connector;
    this.#clock = clock;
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
        if (!unanswered || !(error instanceof CallError) || error.code !== "UNIMPLEMENTED")
          return receiver.closed(error);
        if (this.#refusal) return receiver.closed(this.#refusal);
        const parts = { connector: this.#connector, clock: this.#clock, claims: this.#claims, lineage: this.lineage };
        sender = new PolledStream(receiver, parts);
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
