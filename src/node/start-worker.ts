import type { AddressGuard } from "../base/address-guard.js";
import { systemClock as clock } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { guardedFetch } from "../base/guarded-fetch.js";
import type { Logger } from "../base/logger.js";
import type { RunnerHost } from "./context/runner-host.js";
import { nodeStorage } from "./context/storage/storage.js";
import type { PoolConnection } from "./pool/connection.js";
import { ConnectionLog } from "./pool/connection-log.js";
import { JobLineage } from "./pool/job-lineage.js";
import { withPollingFallback } from "./pool/polling-fallback.js";
import type { JobRunner } from "./runner/job-runner.js";
import { isPriced } from "./runner/price.js";
import type { NodeSettings } from "./settings.js";
import { NodeWorker } from "./worker/node-worker.js";

export interface WorkerStartup {
  node: RunnerHost;
  runners: readonly JobRunner[];
  settings: NodeSettings;
  connection: PoolConnection;
  guard: AddressGuard;
  log: Logger;
  joined(): void;
  /** Called if the node cannot work on this pool at all: it has a priced runner, and the pool is foreign. */
  incompatible(error: SetupError): void;
}

/** Starts a `NodeWorker` with the real clock, network and wallet. Returns a function that stops it. */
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
    ? (await import("./context/node-wallet.js")).openNodeWallet(settings.nwc, token, { connector, clock, log })
    : undefined;
  const pollingRefusal =
    priced === undefined
      ? undefined
      : new SetupError(
          `The runner "${priced}" has a price, but the pool at ${address} takes payments only if it is given the wallet's ` +
            "secret, which never leaves this node. Join an openagents-node pool, set POOL_ADDRESS=embedded, or take the price away.",
        );

  const connectionLog = new ConnectionLog(address, log);
  const lineage = new JobLineage();
  const connect = withPollingFallback(connection.connect, { connector, lineage, clock, log }, pollingRefusal);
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
      connectionLog.joined(pool);
      startup.joined();
    },
    dropped: (error) =>
      pollingRefusal === error && !connectionLog.everJoined
        ? startup.incompatible(pollingRefusal)
        : connectionLog.dropped(error),
  });
  return async (graceOver) => {
    await worker.stop(graceOver);
    nodeWallet?.wallet.close();
  };
}
