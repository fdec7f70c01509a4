#!/usr/bin/env node
import { inspect } from "node:util";
import { Command } from "commander";
import { messageOf, SetupError } from "../base/errors.js";
import { CallError } from "../client/call-error.js";
import { MandateError, PolicyError } from "../mandate/errors.js";
import { agentCommand } from "./agent.js";
import { askCommand } from "./ask.js";
import { backupCommand } from "./backup.js";
import { claimCommand } from "./claim.js";
import { devCommand } from "./dev.js";
import { discoverCommand } from "./discover.js";
import { doctorCommand } from "./doctor.js";
import { earningsCommand } from "./earnings.js";
import { jobsCommand } from "./jobs.js";
import { keygenCommand } from "./keygen.js";
import { mandateCommand } from "./mandate.js";
import { mcpCommand } from "./mcp.js";
import { migrateCommand } from "./migrate.js";
import { newCommand } from "./new.js";
import { nodesCommand } from "./nodes.js";
import { printProgress } from "./output.js";
import { policyCommand } from "./policy.js";
import { poolCommand } from "./pool.js";
import { refundCommand } from "./refund.js";
import { relayCommand } from "./relay.js";
import { resultCommand } from "./result.js";
import { runCommand } from "./run.js";
import { sandboxCommand } from "./sandbox.js";
import { serveCommand } from "./serve.js";
import { storefrontCommand } from "./storefront.js";

// Commands import heavy modules inside their actions, so that `--help` and the small commands start quickly.
const program = new Command("openagents").description("Run, find and call NIP-90 jobs on Nostr");
program.addCommand(askCommand());
program.addCommand(resultCommand());
program.addCommand(claimCommand());
program.addCommand(discoverCommand());
program.addCommand(keygenCommand());
program.addCommand(mcpCommand());
program.addCommand(serveCommand());
program.addCommand(storefrontCommand());
program.addCommand(newCommand());
program.addCommand(devCommand());
program.addCommand(runCommand());
program.addCommand(sandboxCommand());
program.addCommand(poolCommand());
program.addCommand(relayCommand());
program.addCommand(jobsCommand());
program.addCommand(nodesCommand());
program.addCommand(earningsCommand());
program.addCommand(refundCommand());
program.addCommand(backupCommand());
program.addCommand(doctorCommand());
program.addCommand(migrateCommand());
program.addCommand(agentCommand());
program.addCommand(mandateCommand());
program.addCommand(policyCommand());

// A reader such as `head` may close the pipe early, which is no error.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  const explained = [SetupError, CallError, MandateError, PolicyError].some((type) => error instanceof type);
  printProgress(explained ? messageOf(error) : inspect(error));
  process.exit(1);
}
