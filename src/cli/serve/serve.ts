import { fileURLToPath } from "node:url";
import { readEnvironment } from "../../base/settings/environment.js";
import { OpenAgentsNode } from "../../node/node.js";
import { NodeConfig } from "../../node/node-config.js";
import type { AnyRunner } from "../../node/runner/any-runner.js";
import { printResult } from "../output.js";
import { runSandbox } from "../sandbox.js";
import { type ServeOptions, servicesOf } from "./from-options.js";
import { makeRunners } from "./make-runners.js";

const MAIN = fileURLToPath(new URL("../main.js", import.meta.url));

/** Runs a node with the services that the command line names, until SIGINT or SIGTERM. */
export async function serve(ready: string[], options: ServeOptions): Promise<void> {
  const services = servicesOf(ready, options);
  if (options.sandbox) {
    // The sandbox's node is this same command, with the sandbox's settings.
    const args = process.argv.slice(2).filter((arg) => arg !== "--sandbox" && arg !== "--json");
    return runSandbox(MAIN, { json: options.json, paid: services.some(({ price }) => price), args });
  }

  const env = readEnvironment();
  const runners: AnyRunner[] = [];
  for (const service of services) runners.push(...(await makeRunners(service, env)));
  const names = runners.map((runner) => runner.getMeta().name);
  const name = names.length === 1 ? `${names[0]}` : "Services";
  const node = new OpenAgentsNode(
    new NodeConfig({ meta: { name, description: options.description ?? "", version: "1" } }),
  );
  for (const runner of runners) node.registerRunner(runner);
  await node.start({ env, defaults: { POOL_ADDRESS: "embedded" } });
  printResult(options, { runners: names }, `Serving ${names.join(", ")}. Ctrl-C stops it.`);
}
