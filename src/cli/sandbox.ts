import { existsSync } from "node:fs";
import type { Command } from "commander";
import { SetupError } from "../base/errors.js";
import { onShutdown } from "../base/shutdown.js";
import { type CommonOptions, command } from "./command.js";
import { printProgress } from "./output.js";

export function sandboxCommand(): Command {
  return command(
    "sandbox",
    "Run a node with a relay and a pool of its own, on loopback, and send it a sample job",
    "openagents sandbox dist/myNode.js",
  )
    .argument("<file>", "the script that starts the node")
    .action(runSandbox);
}

async function runSandbox(file: string, options: CommonOptions): Promise<void> {
  if (!existsSync(file)) throw new SetupError(`There is no file ${file}. Build it first, or check the path.`);
  const { Sandbox } = await import("./sandbox/sandbox.js");
  const { showSample } = await import("./sandbox/sample.js");
  const sandbox = new Sandbox();
  onShutdown((again) => sandbox.close(again));
  try {
    const { relay, poolPort } = await sandbox.open();
    printProgress(`The relay is at ${relay}, and the pool on port ${poolPort}. Starting ${file}.`);
    const node = await sandbox.startNode(file);
    await showSample(relay, options, node.ended);
    await node.finished;
  } finally {
    await sandbox.close();
  }
}
