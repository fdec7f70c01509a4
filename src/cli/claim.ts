import type { Command } from "commander";
import { command } from "./command.js";
import { addRelayOption, type CustomerOptions, withClient } from "./customer.js";
import { findAskedJob } from "./job-records.js";
import { printResult } from "./output.js";

export function claimCommand(): Command {
  const description = "Tell a provider where to send the refund for a job that `ask` paid for in vain";
  return addRelayOption(command("claim", description, "openagents claim 3fa9c2 --to name@example.com"))
    .argument("<id>", "the job's id, or the start of it")
    .requiredOption("--to <destination>", "a Lightning address, or an invoice for the amount that is owed")
    .action(claim);
}

async function claim(id: string, options: CustomerOptions & { to: string }): Promise<void> {
  const asked = findAskedJob(id);
  await withClient({ relay: options.relay ?? asked.relays }, async (client) => {
    await client.claimRefund(asked, options.to);
    const text = "Claimed. If the provider owes anything for this job, look for it in that wallet.";
    printResult(options, { job: asked.request.id, provider: asked.provider, to: options.to }, text);
  });
}
