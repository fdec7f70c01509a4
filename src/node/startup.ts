import type { AddressGuard } from "../base/address-guard.js";
import { systemClock as clock } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { guardedFetch } from "../base/guarded-fetch.js";
import type { Logger } from "../base/logger.js";
import type { Connection } from "./connection.js";
import type { JobRunner } from "./job-runner.js";
import type { OpenAgentsNode } from "./node.js";
import { isPriced } from "./payments/price.js";
import { PoolLink } from "./polling/link.js";
import { PoolStatus } from "./pool-status.js";
import type { NodeSettings } from "./settings.js";
import { nodeStorage } from "./storage/storage.js";
import { Worker } from "./worker.js";

export interface Startup {
  node: OpenAgentsNode;
  runners: readonly JobRunner[];
  settings: NodeSettings;
  connection: Connection;
  guard: AddressGuard;
  log: Logger;
  joined(): void;
  /** The pool is one that this node cannot work on. */
  unfit(error: SetupError): void;
}

/** Puts a node to work on the real clock, network and wallet. Gives what ends that work. */
export async function startWork(startup: Startup): Promise<(impatience: AbortSignal) => Promise<void>> {
  const { node, runners, settings, connection, guard, log } = startup;
  const { address, connector, token } = connection;
  const priced = runners.filter((runner) => isPriced(runner, settings.price))[0]?.getMeta().name;
  if (priced && !settings.nwc) {
    throw new SetupError(
      `The runner "${priced}" has a price, but the node has no wallet. Set NWC, or take the price away.`,
    );
  }
  const purse = settings.nwc
    ? (await import("./payments/purse.js")).openPurse(settings.nwc, { connector, clock, log })
    : undefined;
  const foreign =
    priced === undefined
      ? undefined
      : new SetupError(
          `The runner "${priced}" has a price, but the pool at ${address} takes payments only if it is given the wallet's ` +
            "secret, which never leaves this node. Join an openagents-node pool, set POOL_ADDRESS=embedded, or take the price away.",
        );

  const status = new PoolStatus(address, log);
  const { connect, lineage } = new PoolLink(connection.connect, { connector, clock, log }, foreign);
  const { name, description, picture = "" } = node.getMeta();
  const worker = new Worker({
    node,
    profile: { name, description, picture },
    runners,
    connect,
    reach: { connector, lineage, purse, storage: nodeStorage(connector, token, clock), fetch: guardedFetch(guard) },
    defaultPrice: settings.price,
    clock,
    log,
    joined(pool) {
      status.joined(pool);
      startup.joined();
    },
    dropped: (error) => (foreign === error && !status.everJoined ? startup.unfit(foreign) : status.dropped(error)),
  });
  return async (impatience) => {
    await worker.stop(impatience);
    purse?.wallet.close();
  };
}
