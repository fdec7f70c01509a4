import type { Command } from "commander";
import { SetupError } from "../base/errors.js";
import { readEnvironment, setting } from "../base/settings/environment.js";
import { publicKey, secretKey } from "../base/settings/formats.js";
import type { Client } from "../client/client.js";
import { relayList } from "../relay-client/settings.js";
import { type CommonOptions, parsedAs } from "./command.js";

export interface CustomerOptions extends CommonOptions {
  relay?: string[];
  provider?: string;
}

/** Adds the options of a command that acts as a customer. */
export function addCustomerOptions(command: Command): Command {
  return command
    .option("-r, --relay <url>", "a relay to use, in place of NOSTR_RELAYS; may be repeated", addRelays)
    .option("-p, --provider <key>", "only this provider, by its npub or hex key");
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
export async function withClient(options: CustomerOptions, work: (client: Client) => Promise<void>): Promise<void> {
  const env = readEnvironment();
  const relays = options.relay ?? setting(env, "NOSTR_RELAYS", relayList);
  if (!relays) throw new SetupError("No relay is named. Add --relay wss://relay.example.com, or set NOSTR_RELAYS.");
  const { Client, secretKeySigner } = await import("../client/index.js");
  const { createLogger } = await import("../base/logger.js");
  const signer = secretKeySigner(setting(env, "CUSTOMER_SECRET_KEY", secretKey));
  const client = new Client({ relays, signer, log: await createLogger("warn") });
  await work(client).finally(() => client.close());
}

function addRelays(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...parsedAs(relayList)(text)];
}
