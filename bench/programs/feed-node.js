import { NodeConfig, OpenAgentsNode } from "openagents-node";
import { FeedRunner } from "openagents-node/runners";

const node = new OpenAgentsNode(
  new NodeConfig({ meta: { name: "Feed", description: "For the benchmark", version: "1" } }),
);
node.registerRunner(new FeedRunner());
await node.start();
