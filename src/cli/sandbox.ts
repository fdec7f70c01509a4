import { existsSync, statSync } from "node:fs";
import type { Command } from "commander";
import { SetupError } from "../base/errors.js";
import { onShutdown } from "../base/shutdown.js";
import { type CommonOptions, command } from "./command.js";
import { printProgress } from "./output.js";

interface SandboxOptions extends CommonOptions {
  paid?: boolean;
  watch?: boolean;
  /** The script's arguments. */
  args?: string[];
}

export function sandboxCommand(): Command {
  const description = "Run a node with a relay and a pool of its own, on loopback, and send it a sample job";
  return addSandboxOptions(command("sandbox", description, "openagents sandbox dist/myNode.js")).action(runSandbox);
}

export function addSandboxOptions(command: Command): Command {
  return command
    .argument("<file>", "the script that starts the node")
    .option("--paid", "charge for each job, in play money");
}

export async function runSandbox(file: string, options: SandboxOptions): Promise<void> {
  if (!existsSync(file) || !statSync(file).isFile())
    throw new SetupError(`There is no file ${file}. Build it first, or check the path.`);
  const { Sandbox } = await import("./sandbox/sandbox.js");
  const { showSample } = await import("./sandbox/sample.js");
  const sandbox = new Sandbox(options);
  onShutdown((again) => sandbox.close(again));
  try {
    const { relay, poolPort, dashboard, storefront, customer } = await sandbox.open();
    printProgress(`The relay is at ${relay}, and the pool on port ${poolPort}. Starting ${file}.`);
    printProgress(`The dashboard is at ${dashboard}`);
    printProgress(`The storefront is at ${storefront}`);
    if (customer) printProgress("Jobs are paid for in PLAY MONEY, from a simulated wallet. No real sats move.");
    const node = await sandbox.startNode(file, options.args);
    await showSample({ relay, customer }, options, node.ended);
    await node.finished;
  } finally {
    await sandbox.close();
  }
}
