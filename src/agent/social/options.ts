import { z } from "zod";
import { SetupError } from "../../base/errors.js";
import { toSecretKey } from "../../base/keys.js";
import * as field from "../core/fields.js";

export type Hex = `0x${string}`;

export const CHAIN_ADDRESS = /^0x[0-9a-f]{40}$/i;

const address = field.parsedAs({
  allowed: "an address: 0x and 40 hexadecimal characters",
  parse: (text) => (CHAIN_ADDRESS.test(text) ? (text.toLowerCase() as Hex) : undefined),
});
const webUrl = z.url({ protocol: /^https?$/ }).max(2000);

const CARD = z.strictObject({
  name: z.string().trim().min(1).max(200),
  description: z.string().max(2000).optional(),
  picture: webUrl.optional(),
  website: webUrl.optional(),
  version: z.string().max(100).default("1.0.0"),
  capabilities: z.array(z.string().trim().min(1).max(100)).max(50).default([]),
});

/** The schema of one chain, with the default addresses of its two registries. */
function chain(identity: string, reputation: string) {
  return z.strictObject({
    rpcUrl: webUrl,
    identity: address.prefault(identity),
    reputation: address.prefault(reputation),
    fromBlock: z.int().min(0).default(0),
    maxFee: z.number().positive().max(1000).default(0.01),
  });
}

const REGISTRY = z.strictObject({
  mainnet: chain("0x8004A169FB4a3325136EB29fA0ceB6D2e539a432", "0x8004BAa17C55a88189AE136b182e5fdA19dE9b63").optional(),
  testnet: chain("0x8004A818BFB912233c491871b3d84c89A494BD9e", "0x8004B663056A597Dffe9eCcC1965A193B7388713").optional(),
  privateKey: field
    .parsedAs({
      allowed: "64 hexadecimal characters, with or without 0x",
      parse: (text) => toSecretKey(text.replace(/^0x/i, "")),
    })
    .optional(),
  follows: z.array(address).default([]),
  ipfsGateway: webUrl.optional(),
});

const OPTIONS = z.strictObject({ card: CARD.optional(), registry: REGISTRY.prefault({}) });

/** All that an agent's public card can say. Nothing else about the agent is published. */
export interface CardFields {
  /** At most 200 characters. */
  name: string;
  /** At most 2,000 characters. */
  description?: string;
  /** The URL of an image. */
  picture?: string;
  /** The URL of the agent's site. */
  website?: string;
  /** The default is 1.0.0. */
  version: string;
  /** Keywords that `discover_agents` searches: at most 50, of 100 characters each. */
  capabilities: string[];
}

/**
 * One chain with ERC-8004 registries.
 *
 * @example
 * ```ts
 * import type { ChainOptions } from "openagents-node/agent";
 *
 * export const testnet: ChainOptions = { rpcUrl: "https://rpc.example.com", maxFee: 0.001 };
 * ```
 */
export interface ChainOptions {
  /** An HTTP endpoint. */
  rpcUrl: string;
  /** The identity registry's address. By default, the one that ERC-8004's authors list. */
  identity?: string;
  /** The reputation registry's address. By default, the one that ERC-8004's authors list. */
  reputation?: string;
  /** The block in which the registries were deployed, where a search for events ends. The default is 0. */
  fromBlock?: number;
  /** The most that one transaction may cost, in ETH. The default is 0.01. */
  maxFee?: number;
}

/**
 * The options of `SocialTools`.
 *
 * @example
 * ```ts
 * import type { SocialOptions } from "openagents-node/agent";
 *
 * export const options: SocialOptions = {
 *   card: { name: "Ada", capabilities: ["data-analysis"] },
 *   registry: { testnet: { rpcUrl: "https://rpc.example.com" } },
 * };
 * ```
 */
export interface SocialOptions {
  /** What `update_agent_card` publishes. */
  card?: Pick<CardFields, "name"> & Partial<CardFields>;
  /** The ERC-8004 registries. Without one, the tools use Nostr alone. */
  registry?: {
    /** The chain for `network: "mainnet"`. */
    mainnet?: ChainOptions;
    /** The chain for `network: "testnet"`. */
    testnet?: ChainOptions;
    /** The key that pays for gas. By default, one that is made once and kept in DATA_DIR. */
    privateKey?: string;
    /** The addresses whose ratings count as `followed`. */
    follows?: string[];
    /** A gateway for files at `ipfs://`. Without one, they are not read. */
    ipfsGateway?: string;
  };
}

export type RegistrySettings = z.output<typeof REGISTRY>;
export type ChainSettings = NonNullable<RegistrySettings["mainnet"]>;

/** Checks the options and fills in the defaults. Throws a SetupError. */
export function socialSettings(options: SocialOptions): z.output<typeof OPTIONS> {
  const { data, error } = OPTIONS.safeParse(options);
  if (error) throw new SetupError(`Fix the social tools' options. ${field.describeIssues(error)}`);
  return data;
}
