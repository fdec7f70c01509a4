import { type Command, Option } from "commander";
import { DAY, SECOND } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { TIMING } from "../base/limits.js";
import { readEnvironment, setting } from "../base/settings/environment.js";
import { publicKey, secretKey, wholeNumber } from "../base/settings/formats.js";
import type { Client } from "../client/client.js";
import { relayList } from "../relay-client/settings.js";
import { type CommonOptions, parsedAs } from "./command.js";
import { sandboxes } from "./find-pool.js";
import { printProgress, warningPrinter } from "./output.js";
import { readSandboxRelay } from "./sandbox/address-file.js";

export interface CustomerOptions extends CommonOptions {
  relay?: string[];
  provider?: string;
}

/** Adds the options of a command that acts as a customer. */
export function addCustomerOptions(command: Command): Command {
  return addRelayOption(command).option("-p, --provider <key>", "only this provider, by its npub or hex key");
}

export function addRelayOption(command: Command): Command {
  return command.option("-r, --relay <url>", "a relay to use, in place of NOSTR_RELAYS; may be repeated", addRelays);
}

export function timeoutOption(description: string): Option {
  return new Option("-t, --timeout <seconds>", description)
    .argParser(parsedAs(wholeNumber(1, DAY / SECOND)))
    .default(TIMING.run / SECOND);
}

/** Returns `--provider` as a hex key, or `undefined` if it was not given. */
export function providerOption({ provider }: CustomerOptions): string | undefined {
  if (provider === undefined) return undefined;
  // This is not a commander parser, which would print a bad value, and a secret key is easily pasted here by mistake.
  const key = setting({ "--provider": provider }, "--provider", publicKey);
  if (!key) throw new SetupError(`--provider is empty. It must be ${publicKey.allowed}.`);
  return key;
}

/** Runs `work` with a client on the command's relays, and closes the client afterwards. */
export async function withClient(
  options: CustomerOptions,
  work: (client: Client, relays: string[]) => Promise<void>,
): Promise<void> {
  const env = readEnvironment();
  const relays = options.relay ?? setting(env, "NOSTR_RELAYS", relayList) ?? sandboxRelays();
  if (!relays) throw new SetupError("No relay is named. Add --relay wss://relay.example.com, or set NOSTR_RELAYS.");
  const { Client, secretKeySigner } = await import("../client/index.js");
  const key = setting(env, "CUSTOMER_SECRET_KEY", secretKey);
  const client = new Client({ relays, signer: key && secretKeySigner(key), log: warningPrinter });
  await work(client, relays).finally(() => client.close());
}

function sandboxRelays(): string[] | undefined {
  const [relay] = sandboxes().flatMap((dataDir) => readSandboxRelay(dataDir) ?? []);
  if (relay) printProgress(`Using the sandbox's relay, ${relay}.`);
  return relay ? [relay] : undefined;
}

function addRelays(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...parsedAs(relayList)(text)];
}
