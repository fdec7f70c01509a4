#!/usr/bin/env node
import { inspect } from "node:util";
import { Command } from "commander";
import { SetupError } from "../base/errors.js";
import { CallError } from "../client/call-error.js";
import { askCommand } from "./ask.js";
import { discoverCommand } from "./discover.js";
import { keygenCommand } from "./keygen.js";
import { migrateCommand } from "./migrate.js";
import { printProgress } from "./output.js";
import { poolCommand } from "./pool.js";
import { sandboxCommand } from "./sandbox.js";

// Each command imports what is heavy inside its action, so that `--help` and the small commands start at once.
const program = new Command("openagents").description("Run, find and call NIP-90 jobs on Nostr");
program.addCommand(askCommand());
program.addCommand(discoverCommand());
program.addCommand(keygenCommand());
program.addCommand(sandboxCommand());
program.addCommand(poolCommand());
program.addCommand(migrateCommand());

// A reader such as `head` may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  printProgress(error instanceof SetupError || error instanceof CallError ? error.message : inspect(error));
  process.exit(1);
}
