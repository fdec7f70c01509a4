import { SECOND } from "../../base/clock.js";
import type { Logger } from "../../base/logger.js";
import { CLAIM_PREFIX_LENGTH, type KeepAlive } from "../../rpc/stream.js";
import type { Store } from "../../store/store.js";
import type { JobWriter } from "../jobs/job-writer.js";
import { workerId } from "./hello.js";

/** Several keep-alives long, yet short enough that a killed node's jobs are offered again within 15 s. */
const BLOCKED_LEASE = 13 * SECOND;

export interface BlockedNodeDeps {
  store: Store;
  writer: JobWriter;
  log: Logger;
}

/**
 * Handles a keep-alive, which a node process sends while a runner has blocked its event loop. It works on the store
 * alone, since the process's job stream may have closed or may lead to another pool process.
 */
export async function keepBlockedNode(deps: BlockedNodeDeps, node: string, message: KeepAlive): Promise<void> {
  const { store, writer, log } = deps;
  const worker = workerId(node, message.process);
  const jobs = await store.write(async (tx) => {
    await tx.workers.extendLease(worker, tx.now + BLOCKED_LEASE);
    return tx.workers.claimedBy(worker);
  });
  const marked = await Promise.all(
    jobs.map(async ({ id, token }) => {
      const claimed = message.claims.includes(token.slice(0, CLAIM_PREFIX_LENGTH));
      const [, record] = await Promise.all([
        claimed && writer.apply(id, { type: "claim", worker, token }),
        writer.apply(id, { type: "blocked", worker, token }),
      ]);
      return record?.state.name === "claimed" ? [id] : [];
    }),
  );
  const held = marked.flat();
  if (held.length > 0) {
    log.warn(
      { node, jobs: held },
      "A runner has blocked its node's event loop. The node takes no jobs until it returns.",
    );
  }
}
