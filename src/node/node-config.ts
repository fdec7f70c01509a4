import { SetupError } from "../base/errors.js";

export interface NodeMeta {
  name: string;
  description: string;
  version: string;
  /** The URL of an image. */
  picture?: string;
}

/** How a node presents itself. NODE_NAME, NODE_DESCRIPTION and NODE_VERSION take precedence over it. */
export class NodeConfig {
  readonly meta: Readonly<NodeMeta>;

  constructor({ meta }: { meta: NodeMeta }) {
    for (const field of ["name", "description", "version"] as const) {
      if (typeof meta?.[field] !== "string") throw new SetupError(`A node needs a text for meta.${field}.`);
    }
    this.meta = meta;
  }
}
