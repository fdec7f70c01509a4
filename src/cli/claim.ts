import type { Command } from "commander";
import { SetupError } from "../base/errors.js";
import { readEnvironment, setting } from "../base/settings/environment.js";
import { secretKey } from "../base/settings/formats.js";
import { isLightningAddress } from "../nip90/refund.js";
import { command } from "./command.js";
import { addRelayOption, type CustomerOptions, providerOption, withClient } from "./customer.js";
import { findAskedJob } from "./job-records.js";
import { printResult } from "./output.js";

type ClaimOptions = CustomerOptions & { to: string };

export function claimCommand(): Command {
  const description = "Tell a provider where to send the refund for a job that was paid for in vain";
  return addRelayOption(command("claim", description, "openagents claim 3fa9c2 --to name@example.com"))
    .argument("[id]", "the id of a job that `ask` sent, or the start of it")
    .option("-p, --provider <key>", "in place of an id: claim all that this pool owes CUSTOMER_SECRET_KEY")
    .requiredOption("--to <destination>", "a Lightning address, or an invoice for the amount that is owed")
    .action(claim);
}

async function claim(id: string | undefined, options: ClaimOptions): Promise<void> {
  const provider = providerOption(options);
  if (id !== undefined && !provider) return claimJob(id, options);
  if (id === undefined && provider) return claimAll(provider, options);
  throw new SetupError("Give either a job's id or --provider.");
}

async function claimJob(id: string, options: ClaimOptions): Promise<void> {
  const asked = findAskedJob(id);
  await withClient({ relay: options.relay ?? asked.relays }, async (client) => {
    await client.claimRefund(asked, options.to);
    const text = "Claimed. If the provider owes anything for this job, look for it in that wallet.";
    printResult(options, { job: asked.request.id, provider: asked.provider, to: options.to }, text);
  });
}

async function claimAll(provider: string, options: ClaimOptions): Promise<void> {
  if (!setting(readEnvironment(), "CUSTOMER_SECRET_KEY", secretKey)) {
    throw new SetupError("Set CUSTOMER_SECRET_KEY to the secret key that made the calls.");
  }
  await withClient(options, async (client) => {
    await client.claimAllRefunds(provider, options.to);
    const text = isLightningAddress(options.to)
      ? "Claimed. If the provider owes this key anything, look for it in that wallet."
      : "Claimed. This invoice is paid only for a debt of exactly its amount. A Lightning address gets every debt.";
    printResult(options, { provider, to: options.to }, text);
  });
}
