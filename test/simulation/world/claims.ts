import type { NodeMessage, PoolMessage } from "../../../src/rpc/stream.js";
import type { Tap } from "./network.js";

/** Records which node was offered which job. It reads the streams, so it does not depend on the pool's own records. */
export class Claims implements Tap {
  readonly #offers = new Map<string, { token: string; sentAt: number }[]>();
  readonly #tokenOfResult = new Map<string, string>();

  toNode({ offers }: PoolMessage, sentAt: number) {
    for (const { job, token } of offers) {
      if (job) this.#offers.set(job.id, [...this.offersOf(job.id), { token, sentAt }]);
    }
  }

  toPool({ reports }: NodeMessage) {
    for (const { type, text, token } of reports) if (type === "complete") this.#tokenOfResult.set(text, token);
  }

  /** The offers that reached a node, in the order in which they were made. */
  offersOf(job: string) {
    return (this.#offers.get(job) ?? []).toSorted((a, b) => a.sentAt - b.sentAt);
  }

  tokenOf(result: string) {
    return this.#tokenOfResult.get(result);
  }
}
