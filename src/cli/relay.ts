import type { Command } from "commander";
import { wholeNumber } from "../base/settings/formats.js";
import { onShutdown } from "../base/shutdown.js";
import { type CommonOptions, command, parsedAs } from "./command.js";
import { printProgress, printResult } from "./output.js";

interface RelayOptions extends CommonOptions {
  port: number;
  wallet?: boolean;
}

export function relayCommand(): Command {
  return command("relay", "Run the built-in relay on loopback, to rehearse a pool", "openagents relay --wallet")
    .option("-p, --port <port>", "where to listen; 0 picks a free one", parsedAs(wholeNumber(0, 65_535)), 7447)
    .option("--wallet", "run a wallet with play money too")
    .action(runRelay);
}

async function runRelay(options: RelayOptions): Promise<void> {
  const { startRelay } = await import("../relay-server/server.js");
  const { startPlayMoney } = await import("../testing/play-money.js");
  const relay = await startRelay({ port: options.port });
  const money = options.wallet ? await startPlayMoney() : undefined;
  onShutdown(async () => void (await Promise.all([relay.close(), money?.close()])));
  const wallets = money && { provider: money.nwc("provider"), customer: money.nwc("customer") };
  const lines = [`NOSTR_RELAYS=${relay.url}`];
  if (wallets)
    lines.push("", "For a node:", `NWC="${wallets.provider}"`, "", "For a customer:", `NWC="${wallets.customer}"`);
  printResult(options, { relay: relay.url, wallets }, lines.join("\n"));
  printProgress(`Ready. Events${wallets ? " and PLAY MONEY" : ""} are kept in memory, until Ctrl-C.`);
}
