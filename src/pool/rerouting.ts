import type { Logger } from "../base/logger.js";
import { inBackground } from "../store/background.js";
import type { Store } from "../store/store.js";
import type { Board } from "./board.js";

const PAGE = 200;

/** Gives a function that has every waiting job checked against the runners again, a page to a commit. */
export function rerouting({ store, board, log }: { store: Store; board: Board; log: Logger }): () => void {
  let last: Promise<unknown> = Promise.resolve();
  let pending = false;

  const pass = async (): Promise<void> => {
    pending = false;
    // A write, so that it comes after any round that routed its jobs by the earlier runners.
    for (let seq: number | undefined = 0; seq !== undefined; ) {
      const after: number = seq;
      const page = await store.write((tx) => tx.jobs.openAfter(after, PAGE));
      await Promise.all(page.map(({ id }) => board.apply(id, { type: "reroute" })));
      seq = page.at(-1)?.seq;
    }
  };

  return () => {
    if (pending) return;
    pending = true;
    last = last.then(() => inBackground(pass(), log));
  };
}
