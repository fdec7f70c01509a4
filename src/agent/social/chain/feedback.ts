import { encodeFunctionData, keccak256, type PublicClient, zeroHash } from "viem";
import { parseFields } from "../../../base/json.js";
import { Mutex } from "../../../base/mutex.js";
import type { Rating } from "../../../nip90/rating.js";
import type { ChainSettings, Hex } from "../options.js";
import type { RatingInput } from "../schemas.js";
import { REPUTATION_ABI } from "./abi.js";
import { newestEvents } from "./event-pages.js";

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

/** The starred feedback on an agent that is not revoked. Each author's latest comes before their others. */
export async function feedbackOn(
  agent: ChainAgent,
  client: PublicClient,
  chain: ChainSettings,
): Promise<ChainFeedback[]> {
  const contract = { address: chain.reputation, abi: REPUTATION_ABI } as const;
  const [authors, indexes, values, decimals] = await client.readContract({
    ...contract,
    functionName: "readAllFeedback",
    args: [agent.id, [], STARRED, "", false],
  });
  // Only a feedback's event names its file. All comments share one search, which goes back only as far as they need.
  const events = newestEvents(client, chain.fromBlock, (range) =>
    client.getContractEvents({
      ...contract,
      ...range,
      eventName: "NewFeedback",
      args: { agentId: agent.id },
      strict: true,
    }),
  );
  const files = new Map<string, FeedbackFile>();
  const searching = new Mutex();
  const fileOf = (key: string): Promise<FeedbackFile | undefined> =>
    searching.run(async () => {
      while (!files.has(key)) {
        const { done, value } = await events.next();
        if (done) break;
        files.set(`${value.args.clientAddress} ${value.args.feedbackIndex}`, value.args);
      }
      return files.get(key);
    });
  const feedback = authors.flatMap((author, row): ChainFeedback | [] => {
    const value = Number(values[row]) / 10 ** Number(decimals[row]);
    if (value < 0 || value > 100) return [];
    return {
      author: author.toLowerCase(),
      subject: agent.owner,
      score: Math.max(1, Math.round(value / PER_STAR)),
      comment: "",
      readComment: (read) =>
        fileOf(`${author} ${indexes[row]}`)
          .then((file) => file && commentIn(file, read))
          .catch(() => undefined),
    };
  });
  return feedback.reverse();
}

interface FeedbackFile {
  feedbackURI: string;
  feedbackHash: Hex;
}

async function commentIn(
  { feedbackURI, feedbackHash }: FeedbackFile,
  read: (uri: string) => Promise<Buffer>,
): Promise<string | undefined> {
  const file = await read(feedbackURI);
  if (feedbackHash !== zeroHash && feedbackHash !== keccak256(file)) return undefined;
  const { comment } = parseFields(file.toString().trim());
  return typeof comment === "string" ? comment : undefined;
}
