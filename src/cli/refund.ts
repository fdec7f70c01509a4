import { type Command, Option } from "commander";
import { systemClock } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { type Environment, readEnvironment, setting } from "../base/settings/environment.js";
import { secretText } from "../base/settings/formats.js";
import { idPrefix } from "../pool/admin/arguments.js";
import type { RefundResult } from "../pool/payments/job-refund.js";
import type { Nip47Wallet } from "../wallet/nip47-wallet.js";
import { type CommonOptions, command, parsedAs } from "./command.js";
import { withPool } from "./find-pool.js";
import { escapeLine, formatTable } from "./format.js";
import { printProgress, printResult } from "./output.js";

interface RefundOptions extends CommonOptions {
  to?: string;
  anyWallet?: boolean;
  settled?: boolean;
  dryRun?: boolean;
}

export function refundCommand(): Command {
  return command(
    "refund",
    "Pay back what the wallet in NWC owes, to where each customer claims it or to its profile's address",
    "openagents refund 3fa9c1d27b04 --to name@example.com",
  )
    .argument("[job]", "only what is owed for this job, by its id or the start of it", parsedAs(idPrefix))
    .option(
      "--to <destination>",
      "a Lightning address or an invoice to pay for that job, in place of the customer's own",
    )
    .option("--any-wallet", "also pay what another wallet received, as after NWC has changed")
    .addOption(
      new Option(
        "--settled",
        "mark that job's debts as refunded and pay nothing, having settled them yourself",
      ).conflicts(["to", "anyWallet", "dryRun"]),
    )
    .option("--dry-run", "show what would be paid to whom, and pay nothing")
    .action((job: string | undefined, options: RefundOptions) => (options.settled ? settle : refund)(job, options));
}

/** Connects to the wallet in NWC. Returns `undefined` if that is not set. */
export async function walletFromSettings(env: Environment): Promise<Nip47Wallet | undefined> {
  const url = setting(env, "NWC", secretText);
  if (!url) return undefined;
  const { silentLogger } = await import("../base/logger.js");
  const { dialTrusted } = await import("../relay-client/dial.js");
  const { parseNwc } = await import("../wallet/nwc-url.js");
  const { NwcWallet } = await import("../wallet/nwc-wallet.js");
  return new NwcWallet(parseNwc(url), { dial: dialTrusted, clock: systemClock, log: silentLogger });
}

async function refund(job: string | undefined, options: RefundOptions): Promise<void> {
  const { to, anyWallet, dryRun, json } = options;
  if (to !== undefined && !job)
    throw new SetupError("--to needs a job, or all customers' money would go to one address.");
  const wallet = await walletFromSettings(readEnvironment());
  if (!wallet) throw new SetupError("NWC is not set. Run this where the wallet that took the payments is set.");
  const { AddressGuard } = await import("../base/address-guard.js");
  const { guardedFetch } = await import("../base/guarded-fetch.js");
  const { refundDebts } = await import("./refund-debts.js");

  await withPool(async (pool) => {
    const deps = { pool, wallet, fetch: guardedFetch(new AddressGuard()), clock: systemClock };
    const refunds = await refundDebts(deps, { job, to, anyWallet, dryRun }, (line) => printProgress(escapeLine(line)));
    if (refunds.length > 0 || json) printResult(options, refunds, formatTable(refunds.map(rowOf)));
    else printProgress("This wallet owes nothing.");
    if (refunds.some(({ error }) => error)) process.exitCode = 1;
  }).finally(() => wallet.close());
}

async function settle(job: string | undefined, options: RefundOptions): Promise<void> {
  if (!job) throw new SetupError("--settled needs a job, or every debt would be written off.");
  const { settleDebts } = await import("./refund-debts.js");
  await withPool(async (pool) => {
    const settled = await settleDebts(pool, job);
    printResult(options, settled, formatTable(settled.map(rowOf)));
  });
}

function rowOf({ job, msats, state, address = "" }: RefundResult): string[] {
  return [job.slice(0, 12), `${msats} msats`, state, address];
}
