import { homedir } from "node:os";
import { join } from "node:path";
import { Option } from "commander";
import { systemClock } from "../base/clock.js";
import { dataFile } from "../base/data-dir.js";
import { SetupError } from "../base/errors.js";
import { commonSettings } from "../base/settings/common.js";
import { readEnvironment, setting, withDefaults } from "../base/settings/environment.js";
import { anyWholeNumber, secretText } from "../base/settings/formats.js";
import type { Spending } from "../client/index.js";
import { parsedAs } from "./command.js";
import { warningPrinter } from "./output.js";

export function budgetOption(period: "in all" | "in a UTC day" = "in all"): Option {
  return new Option("-b, --budget <msats>", `the most to pay ${period}, from the wallet in NWC`)
    .argParser(parsedAs(anyWholeNumber))
    .default(0);
}

/**
 * Runs `work` with the wallet in NWC and a budget of `msats`, which is for one call or for all the calls of a day. With
 * a budget of 0, NWC is not even read.
 */
export async function withBudget(
  msats: number,
  work: (spending: Spending) => Promise<void>,
  per: "call" | "day" = "call",
): Promise<void> {
  if (msats === 0) return work({});
  const env = readEnvironment();
  const nwc = setting(env, "NWC", secretText);
  if (!nwc) throw new SetupError("--budget needs a wallet. Set NWC to its Nostr Wallet Connect URL.");
  const [{ platform }, { Budget }, { DailyBudget }, { FileAttempts }] = await Promise.all([
    import("../client/platform.js"),
    import("../wallet/budget.js"),
    import("../wallet/daily-budget.js"),
    import("../wallet/file-attempts.js"),
  ]);
  // An assistant starts its servers in any folder, and each folder would have a day's budget of its own.
  const defaults = per === "day" ? { DATA_DIR: join(homedir(), ".openagents") } : {};
  const attempts = new FileAttempts(dataFile(commonSettings(withDefaults(env, defaults)).dataDir, "payments.jsonl"));
  const wallet = platform.nwcWallet(nwc, { dial: platform.dial, clock: systemClock, log: warningPrinter });
  const spending =
    per === "call"
      ? { budget: msats, attempts }
      : { budget: new Budget(Number.MAX_SAFE_INTEGER), attempts: new DailyBudget(attempts, msats, systemClock) };
  await work({ wallet, ...spending }).finally(() => wallet.close());
}
