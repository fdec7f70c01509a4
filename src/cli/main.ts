#!/usr/bin/env node
import { inspect } from "node:util";
import { Command } from "commander";
import { SetupError } from "../base/errors.js";
import { printProgress } from "./output.js";
import { poolCommand } from "./pool.js";

// Each command imports what is heavy inside its action, so that `--help` and the small commands start at once.
const program = new Command("openagents").description("Run, find and call NIP-90 jobs on Nostr");
program.addCommand(poolCommand());

try {
  await program.parseAsync();
} catch (error) {
  printProgress(error instanceof SetupError ? error.message : inspect(error));
  process.exit(1);
}
