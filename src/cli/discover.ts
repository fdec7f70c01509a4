import type { Command } from "commander";
import { messageOf } from "../base/errors.js";
import { fieldsOf, member, toText } from "../base/json.js";
import { setting } from "../base/settings/environment.js";
import { publicKey, wholeNumber } from "../base/settings/formats.js";
import { describePrice, type OfferedAction, offeredActions } from "../client/actions.js";
import { FIRST_REQUEST, LAST_REQUEST } from "../nip90/kinds.js";
import type { ListedParam, Listing } from "../nip90/listing.js";
import type { RatingSummary, Reputation } from "../nip90/reputation.js";
import { command, parsedAs } from "./command.js";
import { addCustomerOptions, type CustomerOptions, providerOption, withClient } from "./customer.js";
import { printProgress, printResult } from "./output.js";

const MAX_SHOWN = 160;
const STATUS_TEXTS = {
  online: "online",
  offline: "offline",
  unknown: "has no heartbeat, so it may be offline",
};

type RatedListing = Listing & { reputation?: Reputation };

export function discoverCommand(): Command {
  const example = "openagents discover --kind 5003 --relay wss://relay.example.com";
  return addCustomerOptions(command("discover", "List the providers and actions that are announced", example))
    .option("-k, --kind <kind>", "only those that take this kind", parsedAs(wholeNumber(FIRST_REQUEST, LAST_REQUEST)))
    .option("--rank", "the best rated first, not the newest")
    .option("--viewer <key>", "whose follows stand apart from strangers; by default, those of CUSTOMER_SECRET_KEY")
    .action(discover);
}

async function discover(options: CustomerOptions & { kind?: number; rank?: boolean; viewer?: string }): Promise<void> {
  const { kind, json, rank } = options;
  const provider = providerOption(options);
  const viewer = setting({ "--viewer": options.viewer }, "--viewer", publicKey);
  await withClient(options, async (client) => {
    const found = await client.discover({
      kinds: kind ? [kind] : undefined,
      providers: provider ? [provider] : undefined,
    });
    const listings: RatedListing[] = await client.rank(found, { viewer }).catch((error) => {
      // Some relays accept only job events, and refuse a query for ratings.
      if (rank) throw error;
      printProgress(`Ratings cannot be read. ${messageOf(error)}`);
      return found;
    });
    if (!rank) listings.sort((a, b) => b.timestamp - a.timestamp);
    if (listings.length === 0 && !json) printProgress("No provider is announced on these relays.");
    else printResult(options, listings, listings.map((listing) => describe(listing, listings)).join("\n\n"));
  });
}

function describe(listing: RatedListing, all: Listing[]): string {
  // An action's name depends on what else its provider offers, so the provider's other nodes are looked at too.
  const others = all.filter((other) => other.pool === listing.pool && other !== listing);
  const actions = offeredActions([listing, ...others]).slice(0, listing.actions.length);
  return [
    line(listing.name || "(no name)", listing.description),
    `  provider ${listing.pool}`,
    `  kinds ${listing.kinds.join(", ")}`,
    ...(listing.reputation ? [describeReputation(listing.reputation)] : []),
    `  ${STATUS_TEXTS[listing.status ?? "unknown"]}`,
    listing.encryption?.length ? `  encrypts with ${listing.encryption.join(", ")}` : "  announces no encryption",
    ...(listing.price === undefined ? [] : [`  price ${describePrice(listing.price)}`]),
    ...(listing.params ?? []).map(describeParam),
    ...actions.flatMap(describeAction),
  ].join("\n");
}

function describeReputation({ followed, strangers }: Reputation): string {
  return `  rated by keys you follow: ${stars(followed)}; by strangers: ${stars(strangers)}`;
}

function stars({ count, average }: RatingSummary): string {
  return average === undefined ? "none" : `${average.toFixed(1)} of 5 (${count})`;
}

function describeParam({ name, required, values, description }: ListedParam): string {
  const notes = [required && "required", values.join(" | ")].filter(Boolean).join(", ");
  return `  param ${line(notes ? `${name} (${notes})` : name, description)}`;
}

function describeAction({ name, meta, sockets, price }: OfferedAction): string[] {
  const inputs = Object.entries(fieldsOf(sockets.in)).map(([socket, schema]) => {
    const fallback = member(schema, "default");
    const notes = [
      toText(member(schema, "type")),
      member(schema, "required") === true && "required",
      fallback !== undefined && `default ${toText(fallback)}`,
    ].filter(Boolean);
    return `    ${line(notes.length > 0 ? `${socket} (${notes.join(", ")})` : socket, member(schema, "description"))}`;
  });
  return [
    `  action ${line(name, meta.description)}`,
    ...(price ? [`    price ${describePrice(price)}`] : []),
    ...inputs,
  ];
}

/** Formats a stranger's text as one short line, so that it cannot imitate another provider's entry. */
function line(name: string, description: unknown): string {
  const text = (description ? `${name}: ${toText(description)}` : name).replace(/[\s\p{Cc}]+/gu, " ").trim();
  return text.length > MAX_SHOWN ? `${text.slice(0, MAX_SHOWN - 1).toWellFormed()}…` : text;
}
