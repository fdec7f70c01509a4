import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createLogger } from "../../base/logger.js";
import { type Environment, readEnvironment } from "../../base/settings/environment.js";
import { startPool } from "../../pool/start.js";
import { startRelay } from "../../relay-server/server.js";
import { NodeProcess } from "./node-process.js";

/** The settings that would lead out of the sandbox. A runner's own, such as a model's key, pass. */
const OUTWARD = /^(POOL_|NOSTR_|NWC|PRICE_|DATABASE_URL$|NODE_(TOKEN|CRT|KEY)$)/;

export interface Addresses {
  relay: string;
  poolPort: number;
}

/** A relay, a pool and nodes, on ports that the system picks and with data that goes when they do. */
export class Sandbox {
  readonly #dataDir = mkdtempSync(join(tmpdir(), "openagents-sandbox-"));
  readonly #nodes: NodeProcess[] = [];
  /** In the order in which they close. */
  readonly #services: { close(): Promise<void> }[] = [];
  #opened?: Promise<Addresses>;
  #closed?: Promise<void>;

  open(): Promise<Addresses> {
    this.#opened ??= this.#open();
    return this.#opened;
  }

  /** Runs a node's script against the pool. `settings` come on top, and may name what the environment may not. */
  async startNode(file: string, settings: Environment = {}): Promise<NodeProcess> {
    const { relay, poolPort } = await this.open();
    // Emptied, not removed: the node reads `.env` itself, and only a variable overrides that.
    const inherited = Object.entries(readEnvironment()).map(([name, value]) => [name, OUTWARD.test(name) ? "" : value]);
    const node = new NodeProcess(file, {
      ...Object.fromEntries(inherited),
      POOL_ADDRESS: "127.0.0.1",
      POOL_PORT: String(poolPort),
      NOSTR_RELAYS: relay,
      DATA_DIR: this.#dataDir,
      ...settings,
    });
    this.#nodes.push(node);
    if (this.#closed) await node.stop(true);
    return node;
  }

  /** The nodes finish their jobs first, unless it is to be `now`. */
  async close(now = false): Promise<void> {
    const stopped = Promise.all(this.#nodes.map((node) => node.stop(now)));
    this.#closed ??= this.#closeAfter(stopped);
    await this.#closed;
  }

  async #open(): Promise<Addresses> {
    const relay = await startRelay();
    this.#services.unshift(relay);
    const env = { DATA_DIR: this.#dataDir, NOSTR_RELAYS: relay.url, POOL_GRPC_BINDING_PORT: "0" };
    const pool = await startPool({ env, log: await createLogger("warn") });
    this.#services.unshift(pool);
    return { relay: relay.url, poolPort: pool.port };
  }

  async #closeAfter(stopped: Promise<unknown>): Promise<void> {
    await Promise.allSettled([stopped, this.#opened]);
    for (const service of this.#services) await service.close();
    rmSync(this.#dataDir, { recursive: true, force: true });
  }
}
