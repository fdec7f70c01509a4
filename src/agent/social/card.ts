import { writeFile } from "node:fs/promises";
import { npubEncode } from "nostr-tools/nip19";
import { dataFile } from "../../base/data-dir.js";
import { SetupError } from "../../base/errors.js";
import { parseFields } from "../../base/json.js";
import { ANNOUNCEMENT, PROFILE } from "../../nip90/kinds.js";
import type { AgentContext } from "../engine/action-api.js";
import type { ChainRegistries } from "./chain-registries.js";
import type { CardFields } from "./options.js";
import type { AgentCard, ChainRegistration } from "./results.js";

/** The `d` tag of an agent's card (kind 31990), which distinguishes it from an app's announcement. */
export const CARD_ID = "openagents-agent";

type CardDeps = Pick<AgentContext, "replaceable" | "settings" | "pubkey">;

/**
 * Publishes the card, and merges it into the agent's profile. It has only what the operator wrote for it, so nothing of
 * the agent's setup can leak.
 */
export async function publishCard(
  deps: CardDeps,
  registries: ChainRegistries,
  fields?: CardFields,
): Promise<AgentCard> {
  if (!fields) throw new SetupError("The agent has no card. Give the social tools `card: { name }`.");
  const { replaceable, pubkey } = deps;
  const { name, description: about, picture, website, version, capabilities } = fields;
  // The round trip drops undefined fields, which would otherwise erase the profile's values.
  const profile = parseFields(JSON.stringify({ name, about, picture, website, bot: true }));
  await replaceable.update({ kinds: [PROFILE], authors: [pubkey] }, (current) => ({
    kind: PROFILE,
    tags: current?.tags ?? [],
    content: JSON.stringify({ ...parseFields(current?.content.trim() ?? ""), ...profile }),
  }));
  await replaceable.update({ kinds: [ANNOUNCEMENT], authors: [pubkey], "#d": [CARD_ID] }, () => ({
    kind: ANNOUNCEMENT,
    tags: [["d", CARD_ID]],
    content: JSON.stringify({ ...profile, version, capabilities }),
  }));
  const onChain = registries.networks.length > 0 && (await saveRegistration(deps, registries, fields));
  return { ...fields, address: pubkey, ...onChain };
}

/** Writes the ERC-8004 registration file to DATA_DIR, for the operator to host. */
async function saveRegistration(
  { settings, pubkey }: CardDeps,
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
