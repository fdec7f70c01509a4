import { writeFile } from "node:fs/promises";
import { npubEncode } from "nostr-tools/nip19";
import { dataFile } from "../../base/data-dir.js";
import { SetupError } from "../../base/errors.js";
import { parseFields } from "../../base/json.js";
import { ANNOUNCEMENT, PROFILE } from "../../nip90/kinds.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { ChainRegistries } from "./chain-registries.js";
import type { CardFields } from "./options.js";

/** The `d` of an agent's kind 31990, which tells it from an app's. */
export const CARD_ID = "openagents-agent";

export interface ChainRegistration {
  agentId: number;
  agentRegistry: string;
}

export interface AgentCard extends CardFields {
  /** The agent's Nostr key. */
  address: string;
  /** With a registry: where the chain says that the registration file is, what it holds, and where it was saved. */
  agentURI?: string;
  registration?: Record<string, unknown> & { registrations: ChainRegistration[] };
  file?: string;
}

/** Publishes the fields that the operator wrote for the card, and nothing that is derived from the agent's setup. */
export async function publishCard(
  runtime: AgentRuntime,
  registries: ChainRegistries,
  fields?: CardFields,
): Promise<AgentCard> {
  if (!fields) throw new SetupError("The agent has no card. Give the social tools `card: { name }`.");
  const { reviser, pubkey } = runtime;
  const { name, description: about, picture, website, version, capabilities } = fields;
  // Without those that are undefined, which would erase what the profile has.
  const profile = parseFields(JSON.stringify({ name, about, picture, website, bot: true }));
  await reviser.update({ kinds: [PROFILE], authors: [pubkey] }, (current) => ({
    kind: PROFILE,
    tags: current?.tags ?? [],
    content: JSON.stringify({ ...parseFields(current?.content.trim() ?? ""), ...profile }),
  }));
  await reviser.update({ kinds: [ANNOUNCEMENT], authors: [pubkey], "#d": [CARD_ID] }, () => ({
    kind: ANNOUNCEMENT,
    tags: [["d", CARD_ID]],
    content: JSON.stringify({ ...profile, version, capabilities }),
  }));
  const onChain = registries.networks.length > 0 && (await saveRegistration(runtime, registries, fields));
  return { ...fields, address: pubkey, ...onChain };
}

/** ERC-8004's registration file, for the operator to host. */
async function saveRegistration(
  { settings, pubkey }: AgentRuntime,
  registries: ChainRegistries,
  { name, description = "", picture: image, website, version, capabilities }: CardFields,
): Promise<Pick<AgentCard, "agentURI" | "registration" | "file">> {
  const registrations: ChainRegistration[] = [];
  let agentURI: string | undefined;
  for (const network of registries.networks) {
    const registry = await registries.open(network);
    const agent = await registry.find({ address: registry.address });
    if (agent) registrations.push({ agentId: Number(agent.id), agentRegistry: registry.name });
    agentURI ??= agent?.uri;
  }
  const registration = {
    type: "https://eips.ethereum.org/EIPS/eip-8004#registration-v1",
    name,
    description,
    image,
    version,
    capabilities,
    services: [
      { name: "nostr", endpoint: npubEncode(pubkey) },
      ...(website ? [{ name: "web", endpoint: website }] : []),
    ],
    x402Support: false,
    active: true,
    registrations,
    supportedTrust: ["reputation"],
  };
  const file = dataFile(settings.dataDir, `agent-${pubkey.slice(0, 16)}.card.json`);
  await writeFile(file, `${JSON.stringify(registration, null, 2)}\n`);
  return { agentURI, registration, file };
}
