import type { Command } from "commander";
import { messageOf, SetupError } from "../base/errors.js";
import { isPublishable, relayLabel } from "../relay-client/url.js";
import { type CommonOptions, command } from "./command.js";
import { printProgress, printResult } from "./output.js";

interface StorefrontOptions extends CommonOptions {
  provider: string;
  relay: string[];
  title?: string;
}

export function storefrontCommand(): Command {
  return command(
    "storefront",
    "Write a static site on which anyone can use a provider's services",
    "openagents storefront site --provider npub1… --relay wss://relay.example.com",
  )
    .argument("<dir>", "the folder to write")
    .requiredOption("--provider <key>", "the provider's public key, in hex or as an npub")
    .requiredOption("--relay <url>", "a relay of the provider's; may be repeated", (value, earlier: string[] = []) => [
      ...earlier,
      ...value.split(/[\s,]+/).filter(Boolean),
    ])
    .option("--title <text>", "the site's heading (default: the name that the provider announces)")
    .action(writeStorefront);
}

async function writeStorefront(dir: string, options: StorefrontOptions): Promise<void> {
  const { Client } = await import("../client/client.js");
  const { providerKey } = await import("../client/keys.js");
  const { relayUrls } = await import("../client/options.js");
  const { isLoopbackHost } = await import("../files/link.js");
  const { copyPictures } = await import("../storefront/pictures.js");
  const { writeSite } = await import("../storefront/site.js");

  const provider = providerKey(options.provider);
  const relays = relayUrls(options.relay);
  const keyed = relays.find((url) => !isPublishable(url));
  if (keyed) throw new SetupError(`The address of ${relayLabel(keyed)} has a query, which the site would publish.`);

  const client = new Client({ relays });
  const listings = await client.discover({ providers: [provider] }).catch((error: unknown) => {
    printProgress(messageOf(error));
    return [];
  });
  await client.close();
  if (listings.length === 0) {
    printProgress(
      "No service of this provider was found. The site lists them once they are announced, without pictures.",
    );
  }
  const allowLoopback = relays.every((url) => isLoopbackHost(new URL(url).hostname));
  const pictures = await copyPictures(listings, { allowLoopback, warn: printProgress });
  const files = writeSite(dir, { provider, relays, title: options.title, pictures });
  printResult(options, { dir, files }, `Wrote the storefront to ${dir}. Put that folder on any web host.`);
}
