import type { Command } from "commander";
import { command } from "./command.js";
import { addSandboxOptions, runSandbox } from "./sandbox.js";

export function devCommand(): Command {
  const description = "Run a TypeScript or JavaScript node in a sandbox, and restart it on each save";
  return addSandboxOptions(command("dev", description, "openagents dev node.ts")).action((file, options) =>
    runSandbox(file, { ...options, watch: true }),
  );
}
