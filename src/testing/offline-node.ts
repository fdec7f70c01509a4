import { systemClock } from "../base/clock.js";
import { dataFile } from "../base/data-dir.js";
import type { Logger } from "../base/logger.js";
import type { Environment } from "../base/settings/environment.js";
import { developmentMemoryDir } from "../node/context/files/memory-dir.js";
import { OpenAgentsNode } from "../node/node.js";
import { NodeConfig } from "../node/node-config.js";
import { queryPoolEvents } from "../node/pool/query-events.js";
import { subscribeToPoolEvents } from "../node/pool/subscribe-events.js";
import type { Filter, NostrEvent } from "../nostr/event.js";
import type { Connector } from "../rpc/connector.js";

export interface OfflineNodeDeps {
  connector: Connector;
  env: Environment;
  dataDir: string;
  log: Logger;
  signal: AbortSignal;
}

/** The node that `runRunner` passes to runners. It behaves like a started node, but its pool is in memory. */
export class OfflineNode extends OpenAgentsNode {
  readonly #deps: OfflineNodeDeps;

  constructor(deps: OfflineNodeDeps) {
    super(new NodeConfig({ meta: { name: "Test", description: "Tests", version: "1" } }));
    this.#deps = deps;
  }

  override getLogger(): Logger {
    return this.#deps.log;
  }

  override getEnvironment(): Environment {
    return this.#deps.env;
  }

  override getDataPath(name: string): string {
    return dataFile(this.#deps.dataDir, name);
  }

  /** @internal */
  override getMemoryDir(): string {
    return developmentMemoryDir(this.#deps.env);
  }

  override subscribe(filters: Filter | readonly Filter[]): AsyncGenerator<NostrEvent> {
    return subscribeToPoolEvents(this.#deps.connector, [filters].flat(), systemClock, this.#deps.signal);
  }

  override query(filter: Filter): AsyncGenerator<NostrEvent> {
    return queryPoolEvents(this.#deps.connector, filter, systemClock, this.#deps.signal);
  }
}
