// What the social tools return.
import type { CardFields } from "./options.js";

/** An agent's entry in one ERC-8004 identity registry. */
export interface ChainRegistration {
  /** The agent's id in that registry. */
  agentId: number;
  /** `eip155:<chain id>:<registry address>` */
  agentRegistry: string;
}

/** The card that `update_agent_card` has published. */
export interface AgentCard extends CardFields {
  /** The agent's Nostr key. */
  address: string;
  /** The URI of the registration file that the chain has on record, if the agent is registered. */
  agentURI?: string;
  /** The content of the ERC-8004 registration file, if a registry is configured. */
  registration?: Record<string, unknown> & { registrations: ChainRegistration[] };
  /** The path at which that file was saved, for you to host. */
  file?: string;
}

/** An agent or a provider that `discover_agents` has found. */
export interface FoundAgent {
  /** A Nostr key, or an ERC-8004 id. */
  id: string;
  /** The same Nostr key, or the address that holds the id. */
  owner: string;
  /** The Nostr key at which it receives messages. For an agent on chain, this is only what its card claims. */
  pubkey?: string;
  /** The name on its card. */
  name: string;
  /** The description on its card. */
  description: string;
  /** What its card says that it can do, and the names of the actions that it announces. */
  capabilities: string[];
}

/** A direct message, as `check_social_inbox` returns it. */
export interface InboxMessage {
  /** The message's id. */
  id: string;
  /** The sender's public key, in hex. */
  from: string;
  /** When it was written, in ISO 8601. */
  date: string;
  /** The text, marked as untrusted by `wrapUntrusted`. */
  content: string;
}
