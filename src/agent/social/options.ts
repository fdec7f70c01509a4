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

/** All that a card can say. Nothing else of the agent is published. */
const CARD = z.strictObject({
  name: z.string().trim().min(1).max(200),
  description: z.string().max(2000).optional(),
  picture: webUrl.optional(),
  website: webUrl.optional(),
  version: z.string().max(100).default("1.0.0"),
  capabilities: z.array(z.string().trim().min(1).max(100)).max(50).default([]),
});

function chain(identity: string, reputation: string) {
  return z.strictObject({
    rpcUrl: webUrl,
    identity: address.prefault(identity),
    reputation: address.prefault(reputation),
    /** Where the search for events begins: the block of the registries' deployment. */
    fromBlock: z.int().min(0).default(0),
    /** The most that one transaction may cost, in ETH. */
    maxFee: z.number().positive().max(1000).default(0.01),
  });
}

const REGISTRY = z.strictObject({
  mainnet: chain("0x8004A169FB4a3325136EB29fA0ceB6D2e539a432", "0x8004BAa17C55a88189AE136b182e5fdA19dE9b63").optional(),
  testnet: chain("0x8004A818BFB912233c491871b3d84c89A494BD9e", "0x8004B663056A597Dffe9eCcC1965A193B7388713").optional(),
  /** The key that pays for gas. By default, one that is made once and kept in DATA_DIR. */
  privateKey: field
    .parsedAs({
      allowed: "64 hexadecimal characters, with or without 0x",
      parse: (text) => toSecretKey(text.replace(/^0x/i, "")),
    })
    .optional(),
  /** The addresses whose ratings stand apart from strangers'. */
  follows: z.array(address).default([]),
  /** Without one, files at ipfs:// are not read. */
  ipfsGateway: webUrl.optional(),
});

const OPTIONS = z.strictObject({ card: CARD.optional(), registry: REGISTRY.prefault({}) });

export type SocialOptions = z.input<typeof OPTIONS>;
export type CardFields = z.output<typeof CARD>;
export type RegistrySettings = z.output<typeof REGISTRY>;
export type ChainSettings = NonNullable<RegistrySettings["mainnet"]>;

export function socialSettings(options: SocialOptions): z.output<typeof OPTIONS> {
  const { data, error } = OPTIONS.safeParse(options);
  if (error) throw new SetupError(`Mend the social tools' options. ${field.describeIssues(error)}`);
  return data;
}
