import { NodeConfig, OpenAgentsNode } from "openagents-node";
import { KeywordsRunner } from "./runners/keywords.js";

const node = new OpenAgentsNode(
  new NodeConfig({ meta: { name: "My Node", description: "Finds the keywords of texts", version: "1.0" } }),
);
node.registerRunner(new KeywordsRunner());
await node.start();
