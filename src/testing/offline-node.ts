import { systemClock } from "../base/clock.js";
import { dataFile } from "../base/data-dir.js";
import type { Logger } from "../base/logger.js";
import type { Environment } from "../base/settings/environment.js";
import { OpenAgentsNode } from "../node/node.js";
import { NodeConfig } from "../node/node-config.js";
import { storedEvents } from "../node/stored-events.js";
import { subscribe } from "../node/subscription.js";
import type { Filter, NostrEvent } from "../nostr/event.js";
import type { Connector } from "../rpc/connector.js";

export interface OfflineParts {
  connector: Connector;
  env: Environment;
  dataDir: string;
  log: Logger;
  signal: AbortSignal;
}

/** Answers a runner as a started node does, though it has dialled no pool. */
export class OfflineNode extends OpenAgentsNode {
  readonly #parts: OfflineParts;

  constructor(parts: OfflineParts) {
    super(new NodeConfig({ meta: { name: "Test", description: "Tests", version: "1" } }));
    this.#parts = parts;
  }

  override getLogger(): Logger {
    return this.#parts.log;
  }

  override getEnvironment(): Environment {
    return this.#parts.env;
  }

  override getDataPath(name: string): string {
    return dataFile(this.#parts.dataDir, name);
  }

  override subscribe(filters: Filter | readonly Filter[]): AsyncGenerator<NostrEvent> {
    return subscribe(this.#parts.connector, [filters].flat(), systemClock, this.#parts.signal);
  }

  override query(filter: Filter): AsyncGenerator<NostrEvent> {
    return storedEvents(this.#parts.connector, filter, systemClock, this.#parts.signal);
  }
}
