import type { Command } from "commander";
import { wholeNumber } from "../base/settings/formats.js";
import { actionsOf, type OfferedAction } from "../client/actions.js";
import { FIRST_REQUEST, LAST_REQUEST } from "../nip90/kinds.js";
import type { Listing } from "../nip90/listing.js";
import { isRecord, member, toText } from "../template/json.js";
import { command, parsedAs } from "./command.js";
import { asCustomer, type CustomerOptions, providerOf, withClient } from "./customer.js";
import { printProgress, printResult } from "./output.js";

const MAX_SHOWN = 160;

export function discoverCommand(): Command {
  const example = "openagents discover --kind 5003 --relay wss://relay.example.com";
  return asCustomer(command("discover", "List the providers and actions that are announced", example))
    .option("-k, --kind <kind>", "only those that take this kind", parsedAs(wholeNumber(FIRST_REQUEST, LAST_REQUEST)))
    .action(discover);
}

async function discover(options: CustomerOptions & { kind?: number }): Promise<void> {
  const { kind, json } = options;
  const provider = providerOf(options);
  await withClient(options, async (client) => {
    const listings = await client.discover({
      kinds: kind ? [kind] : undefined,
      providers: provider ? [provider] : undefined,
    });
    if (listings.length === 0 && !json) printProgress("No provider is announced on these relays.");
    else printResult(options, listings, listings.map(describe).join("\n\n"));
  });
}

function describe(listing: Listing): string {
  return [
    line(listing.name || "(no name)", listing.description),
    `  provider ${listing.pool}`,
    `  kinds ${listing.kinds.join(", ")}`,
    ...actionsOf(listing).flatMap(describeAction),
  ].join("\n");
}

function describeAction({ name, meta, sockets }: OfferedAction): string[] {
  const inputs = Object.entries(isRecord(sockets.in) ? sockets.in : {}).map(([socket, schema]) => {
    const fallback = member(schema, "default");
    const notes = [
      toText(member(schema, "type")),
      member(schema, "required") === true && "required",
      fallback !== undefined && `default ${toText(fallback)}`,
    ].filter(Boolean);
    return `    ${line(notes.length > 0 ? `${socket} (${notes.join(", ")})` : socket, member(schema, "description"))}`;
  });
  return [`  action ${line(name, meta.description)}`, ...inputs];
}

/** One short line, so that a stranger's text cannot pass for another provider's entry. */
function line(name: string, description: unknown): string {
  const text = (description ? `${name}: ${toText(description)}` : name).replace(/[\s\p{Cc}]+/gu, " ").trim();
  return text.length > MAX_SHOWN ? `${text.slice(0, MAX_SHOWN - 1).toWellFormed()}…` : text;
}
