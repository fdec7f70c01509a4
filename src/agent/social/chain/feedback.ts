import { encodeFunctionData, keccak256, type PublicClient, zeroHash } from "viem";
import { parseFields } from "../../../base/json.js";
import type { Rating } from "../../../nip90/rating.js";
import type { ChainSettings, Hex } from "../options.js";
import type { RatingInput } from "../schemas.js";
import { REPUTATION_ABI } from "./abi.js";

/** ERC-8004's tag for quality, which runs from 0 to 100. */
const STARRED = "starred";
const PER_STAR = 20;

/** An entry in the identity registry. `uri` is where its registration file is. */
export interface ChainAgent {
  id: bigint;
  owner: Hex;
  uri: string;
}

export interface ChainFeedback extends Rating {
  /** Reads the comment from the feedback's file. Returns nothing if the file cannot be read, or its hash is wrong. */
  readComment(read: (uri: string) => Promise<Buffer>): Promise<string | undefined>;
}

interface Origin {
  agentRegistry: string;
  clientAddress: string;
  createdAt: string;
}

/**
 * Encodes a `giveFeedback` call. It has no parameter for a comment, so the comment goes into the feedback file, which
 * is passed inline as a `data:` URI.
 */
export function feedbackCall(id: bigint, { score, comment }: RatingInput, origin: Origin): Hex {
  const value = score * PER_STAR;
  const fields = { ...origin, agentId: Number(id), value, valueDecimals: 0, tag1: STARRED, comment };
  const file = Buffer.from(JSON.stringify(fields));
  const uri = `data:application/json;base64,${file.toString("base64")}`;
  return encodeFunctionData({
    abi: REPUTATION_ABI,
    functionName: "giveFeedback",
    args: [id, BigInt(value), 0, STARRED, "", "", uri, keccak256(file)],
  });
}

/** The starred feedback on an agent that is not revoked, newest first. */
export async function feedbackOn(
  agent: ChainAgent,
  client: PublicClient,
  chain: ChainSettings,
): Promise<ChainFeedback[]> {
  const search = {
    address: chain.reputation,
    abi: REPUTATION_ABI,
    fromBlock: BigInt(chain.fromBlock),
    strict: true,
  } as const;
  const [given, revoked] = await Promise.all([
    client.getContractEvents({
      ...search,
      eventName: "NewFeedback",
      args: { agentId: agent.id, indexedTag1: STARRED },
    }),
    client.getContractEvents({ ...search, eventName: "FeedbackRevoked", args: { agentId: agent.id } }),
  ]);
  const gone = new Set(revoked.map(({ args }) => `${args.clientAddress} ${args.feedbackIndex}`));
  return given.reverse().flatMap(({ args }) => {
    const { clientAddress, feedbackIndex, feedbackURI, feedbackHash } = args;
    const value = Number(args.value) / 10 ** args.valueDecimals;
    if (value < 0 || value > 100 || gone.has(`${clientAddress} ${feedbackIndex}`)) return [];
    return {
      author: clientAddress.toLowerCase(),
      subject: agent.owner,
      score: Math.max(1, Math.round(value / PER_STAR)),
      comment: "",
      async readComment(read) {
        const file = await read(feedbackURI).catch(() => undefined);
        if (!file || (feedbackHash !== zeroHash && feedbackHash !== keccak256(file))) return undefined;
        const { comment } = parseFields(file.toString().trim());
        return typeof comment === "string" ? comment : undefined;
      },
    };
  });
}
