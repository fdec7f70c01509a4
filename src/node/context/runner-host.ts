import type { Logger } from "../../base/logger.js";
import type { Environment } from "../../base/settings/environment.js";
import type { Filter } from "../../nostr/event.js";
import type { SeenEvent } from "../pool/seen-event.js";

/**
 * How a node describes itself to its pool and to customers.
 *
 * @example
 * ```ts
 * import type { NodeMeta } from "openagents-node";
 *
 * const meta: NodeMeta = { name: "Translations", description: "Translates texts", version: "1.0" };
 * ```
 */
export interface NodeMeta {
  /** The name that customers and the pool's operator see. */
  name: string;
  /** What the node offers, in a sentence. */
  description: string;
  /** The version of your program. */
  version: string;
  /** The URL of an image. */
  picture?: string;
}

/**
 * The node as its runners see it: `OpenAgentsNode` without the methods that set it up. It is passed to `init` and
 * `loop`, and returned by `ctx.getNode()`.
 *
 * @example
 * ```ts
 * import type { RunnerHost } from "openagents-node";
 *
 * async function logNotes(node: RunnerHost): Promise<void> {
 *   for await (const note of node.subscribe({ kinds: [1], limit: 1 })) node.getLogger().info(note.content);
 * }
 * ```
 */
export interface RunnerHost {
  /** Returns the node's name, description and version, with any overrides from the settings applied. */
  getMeta(): Readonly<NodeMeta>;
  /** Returns the node's logger. */
  getLogger(): Logger;
  /** Yields the matching events on the pool's relays: stored ones first, then new ones until the node stops. */
  subscribe(filters: Filter | readonly Filter[]): AsyncGenerator<SeenEvent>;
  /** Yields all the matching events that the pool's relays have stored, newest first. */
  query(filter: Filter): AsyncGenerator<SeenEvent>;
  /** Returns the settings that the node was started with. */
  getEnvironment(): Environment;
  /** Returns the path of a file or folder in `DATA_DIR`, for data that a runner keeps across restarts. */
  getDataPath(name: string): string;
  /**
   * Returns the folder in which an encrypted job's files may be in clear, if there is one.
   * @internal
   */
  getMemoryDir(): string | undefined;
  /** Stops taking jobs, gives the running ones `grace` milliseconds to finish, and returns the rest to the pool. */
  stop(grace?: number): Promise<void>;
}
