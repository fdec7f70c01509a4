import type { AddressGuard } from "../base/address-guard.js";
import { systemClock as clock } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { guardedFetch } from "../base/guarded-fetch.js";
import type { Logger } from "../base/logger.js";
import { nodeStorage } from "./context/storage/storage.js";
import type { OpenAgentsNode } from "./node.js";
import type { PoolConnection } from "./pool/connection.js";
import { ConnectionLog } from "./pool/connection-log.js";
import { PoolLink } from "./pool/polling-fallback.js";
import type { JobRunner } from "./runner/job-runner.js";
import { isPriced } from "./runner/price.js";
import type { NodeSettings } from "./settings.js";
import { NodeWorker } from "./worker/node-worker.js";

export interface WorkerStartup {
  node: OpenAgentsNode;
  runners: readonly JobRunner[];
  settings: NodeSettings;
  connection: PoolConnection;
  guard: AddressGuard;
  log: Logger;
  joined(): void;
  /** The pool is one that this node cannot work on. */
  incompatible(error: SetupError): void;
}

/** Puts a node to work on the real clock, network and wallet. Gives what ends that work. */
export async function startWorker(startup: WorkerStartup): Promise<(graceOver: AbortSignal) => Promise<void>> {
  const { node, runners, settings, connection, guard, log } = startup;
  const { address, connector, token } = connection;
  const priced = runners.filter((runner) => isPriced(runner, settings.price))[0]?.getMeta().name;
  if (priced && !settings.nwc) {
    throw new SetupError(
      `The runner "${priced}" has a price, but the node has no wallet. Set NWC, or take the price away.`,
    );
  }
  const nodeWallet = settings.nwc
    ? (await import("./context/node-wallet.js")).openNodeWallet(settings.nwc, { connector, clock, log })
    : undefined;
  const pollingRefusal =
    priced === undefined
      ? undefined
      : new SetupError(
          `The runner "${priced}" has a price, but the pool at ${address} takes payments only if it is given the wallet's ` +
            "secret, which never leaves this node. Join an openagents-node pool, set POOL_ADDRESS=embedded, or take the price away.",
        );

  const status = new ConnectionLog(address, log);
  const { connect, lineage } = new PoolLink(connection.connect, { connector, clock, log }, pollingRefusal);
  const { name, description, picture = "" } = node.getMeta();
  const worker = new NodeWorker({
    node,
    profile: { name, description, picture },
    runners,
    connect,
    services: {
      connector,
      lineage,
      nodeWallet,
      storage: nodeStorage(connector, token, clock),
      fetch: guardedFetch(guard),
    },
    defaultPrice: settings.price,
    clock,
    log,
    joined(pool) {
      status.joined(pool);
      startup.joined();
    },
    dropped: (error) =>
      pollingRefusal === error && !status.everJoined ? startup.incompatible(pollingRefusal) : status.dropped(error),
  });
  return async (graceOver) => {
    await worker.stop(graceOver);
    nodeWallet?.wallet.close();
  };
}
