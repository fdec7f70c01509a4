import { SetupError } from "../base/errors.js";
import type { NodeMeta } from "./context/runner-host.js";

/**
 * The configuration of an `OpenAgentsNode`. The settings `NODE_NAME`, `NODE_DESCRIPTION` and `NODE_VERSION` override
 * it.
 *
 * @example
 * ```ts
 * import { NodeConfig, OpenAgentsNode } from "openagents-node";
 *
 * const config = new NodeConfig({ meta: { name: "Translations", description: "Translates texts", version: "1.0" } });
 * const node = new OpenAgentsNode(config);
 * ```
 */
export class NodeConfig {
  /** How the node describes itself. */
  readonly meta: Readonly<NodeMeta>;

  /** Throws a `SetupError` if the name, description or version is missing. */
  constructor({ meta }: { meta: NodeMeta }) {
    for (const field of ["name", "description", "version"] as const) {
      if (typeof meta?.[field] !== "string") throw new SetupError(`A node needs a text for meta.${field}.`);
    }
    this.meta = meta;
  }
}
