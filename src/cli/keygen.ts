import type { Command } from "commander";
import { type CommonOptions, command } from "./command.js";
import { printResult } from "./output.js";

export function keygenCommand(): Command {
  return command(
    "keygen",
    "Make a Nostr key, for POOL_NOSTR_SECRET_KEY, NODE_TOKEN or CUSTOMER_SECRET_KEY",
    "openagents keygen --json",
  ).action(async (options: CommonOptions) => {
    const { generateSecretKey, getPublicKey } = await import("nostr-tools/pure");
    const { npubEncode, nsecEncode } = await import("nostr-tools/nip19");
    const secret = generateSecretKey();
    const pubkey = getPublicKey(secret);
    const key = {
      nsec: nsecEncode(secret),
      secretKey: Buffer.from(secret).toString("hex"),
      npub: npubEncode(pubkey),
      pubkey,
    };
    const text = `Secret key  ${key.nsec}\n    in hex  ${key.secretKey}\nPublic key  ${key.npub}\n    in hex  ${pubkey}`;
    printResult(options, key, text);
  });
}
