import { z } from "zod";
import { publicKey } from "../../base/settings/formats.js";
import type { Rating } from "../../nip90/rating.js";
import * as field from "../core/fields.js";
import { CHAIN_ADDRESS, type Hex } from "./options.js";

const MAX_MESSAGE_BYTES = 10_240;
export const MAX_COMMENT = 500;

/** An agent on chain, by its id or by its owner's address. */
export type ChainAgentRef = { id: bigint } | { address: Hex };
/** Another agent, by its Nostr key or on chain. */
export type AgentRef = { pubkey: string } | ChainAgentRef;

export type RatingInput = Pick<Rating, "score" | "comment">;

const target = field.parsedAs<AgentRef>({
  allowed: "a Nostr key (an npub or hex), an ERC-8004 id, or a 0x address",
  parse(text) {
    if (CHAIN_ADDRESS.test(text)) return { address: text.toLowerCase() as Hex };
    if (/^#?\d{1,15}$/.test(text)) return { id: BigInt(text.replace("#", "")) };
    const pubkey = publicKey.parse(text);
    return pubkey ? { pubkey } : undefined;
  },
});

const network = z.enum(["mainnet", "testnet"]).default("mainnet");
export type NetworkName = z.output<typeof network>;

const content = z
  .string()
  .min(1)
  .refine((text) => !tooLongError(text), { error: ({ input }) => tooLongError(String(input)) })
  .describe(`At most ${MAX_MESSAGE_BYTES} bytes`);

const score = z.literal([1, 2, 3, 4, 5], {
  error: ({ input }) => `Invalid score: ${JSON.stringify(input)}. Must be an integer between 1 and 5`,
}) as z.ZodType<number, number>;

const comment = z
  .string()
  .refine((text) => [...text].length <= MAX_COMMENT, {
    error: ({ input }) => `Comment too long: ${[...String(input)].length} chars (max ${MAX_COMMENT})`,
  })
  .describe(`At most ${MAX_COMMENT} characters`);

const agentUri = z
  .string()
  .trim()
  .max(8000)
  .regex(/^(https?:\/\/|ipfs:\/\/|data:)\S+$/i, "must be an https://, ipfs:// or data: URI");

/** The tools' parameters, by the tools' names. */
export const SOCIAL_SCHEMAS = {
  send_message: z.object({ to_address: target, content, reply_to: field.eventRef.optional() }),
  check_social_inbox: z.object({}),
  register_erc8004: z.object({ agent_uri: agentUri, network }),
  update_agent_card: z.object({}),
  discover_agents: z.object({
    keyword: z.string().trim().max(200).optional(),
    limit: z.int().min(1).max(100).default(10),
    network,
  }),
  give_feedback: z.object({ agent_id: target, score, comment, network }),
  check_reputation: z.object({ agent_address: target.optional() }),
  message_child: z.object({
    child_id: z.string().trim().min(1).max(200),
    content,
    type: z
      .string()
      .regex(/^[\w-]{1,64}$/, "must be 1 to 64 letters, digits, _ and -")
      .default("parent_message"),
  }),
};

/** The error for a message that is too long, or nothing if it fits. */
export function tooLongError(content: string): string | undefined {
  const bytes = Buffer.byteLength(content);
  return bytes > MAX_MESSAGE_BYTES
    ? `Blocked: Message content too long (${bytes} > ${MAX_MESSAGE_BYTES} bytes)`
    : undefined;
}
