import type { Clock } from "../../../src/base/clock.js";
import type { Dial } from "../../../src/relay-client/socket.js";
import type { NodeMessage, PoolMessage, StreamReceiver, StreamSender } from "../../../src/rpc/stream.js";
import type { Process } from "./process.js";

export interface Timing {
  clock: Clock;
  /** How long the next message or commit takes. */
  latency(): number;
}

/** One direction of a connection: late, but in order. */
function pipe({ clock, latency }: Timing) {
  let last = 0;
  return (arrive: () => void) => {
    last = Math.max(last, clock.now() + latency());
    clock.after(last - clock.now(), arrive);
  };
}

/** Wraps `dial` so that a process's relay connections have latency, and freeze and die with it. */
export function dialFrom(process: Process, dial: Dial, timing: Timing): Dial {
  return (url, listener) => {
    const [out, back] = [pipe(timing), pipe(timing)];
    let open = true;
    const tell = (task: () => void) => back(() => process.run(() => open && task()));
    const socket = dial(url, {
      open: () => tell(() => listener.open()),
      message: (text) => tell(() => listener.message(text)),
      close: (error) => tell(() => listener.close(error)),
    });
    const close = () => {
      open = false;
      out(() => socket.close());
    };
    process.atExit(close);
    return { ...socket, send: (text) => open && out(() => socket.send(text)), close };
  };
}

export interface PoolEnd {
  process: Process;
  accept(sender: StreamSender<PoolMessage>): StreamReceiver<NodeMessage>;
}

/** Sees each message that arrives, with the time at which it was sent. */
export interface Tap {
  toPool(message: NodeMessage): void;
  toNode(message: PoolMessage, sentAt: number): void;
}

/** A node's stream to a pool. */
export class Link implements StreamSender<NodeMessage> {
  readonly #node: Process;
  readonly #pool?: Process;
  readonly #atNode: StreamReceiver<PoolMessage>;
  readonly #atPool?: StreamReceiver<NodeMessage>;
  readonly #up;
  readonly #down;
  readonly #tap: Tap;
  #carries = true;

  constructor(
    node: Process,
    receiver: StreamReceiver<PoolMessage>,
    pool: PoolEnd | undefined,
    timing: Timing,
    tap: Tap,
  ) {
    this.#node = node;
    this.#pool = pool?.process;
    this.#atNode = receiver;
    this.#up = pipe(timing);
    this.#down = pipe(timing);
    this.#tap = tap;
    const hangUp = (error?: Error) => {
      this.#toNode(() => receiver.closed(error));
      this.#toPool(() => this.#atPool?.closed());
    };
    this.#atPool = pool?.accept({
      send: (message) => {
        const [copy, sentAt] = [structuredClone(message), timing.clock.now()];
        if (!pool.process.alive) return;
        this.#toNode(() => {
          tap.toNode(copy, sentAt);
          receiver.receive(copy);
        });
      },
      close: hangUp,
    });
    if (pool) pool.process.atExit(() => hangUp(new Error("Connection reset.")));
    else hangUp(new Error("Connection refused."));
    node.atExit(() => this.close());
  }

  send(message: NodeMessage, sent?: () => void) {
    if (!this.#node.alive) return;
    const copy = structuredClone(message);
    this.#toPool(() => {
      this.#tap.toPool(copy);
      this.#atPool?.receive(copy);
    });
    if (sent) this.#node.after(0, sent);
  }

  close() {
    this.#toPool(() => this.#atPool?.closed());
  }

  /** What is under way is lost, and neither end is told. */
  goHalfOpen() {
    this.#carries = false;
  }

  /** What is under way is lost, and both ends are told. */
  cut() {
    this.goHalfOpen();
    this.#up(() => this.#pool?.run(() => this.#atPool?.closed()));
    this.#down(() => this.#node.run(() => this.#atNode.closed(new Error("Connection reset."))));
  }

  #toPool(task: () => void) {
    this.#up(() => this.#carries && this.#pool?.run(task));
  }

  #toNode(task: () => void) {
    this.#down(() => this.#carries && this.#node.run(task));
  }
}
