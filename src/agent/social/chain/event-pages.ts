import type { PublicClient } from "viem";
import { JobError } from "../../../base/errors.js";

const FIRST_PAGE_BLOCKS = 10_000n;
const MAX_REQUESTS = 200;

/**
 * Yields a search's events, newest first, back to `firstBlock`. Hosted endpoints limit the blocks of one `eth_getLogs`,
 * and each words its refusal differently, so a range that fails is halved. Throws after MAX_REQUESTS.
 */
export async function* newestEvents<Event>(
  client: PublicClient,
  firstBlock: number,
  search: (range: { fromBlock: bigint; toBlock: bigint }) => Promise<Event[]>,
): AsyncGenerator<Event> {
  const first = BigInt(firstBlock);
  let toBlock = await client.getBlockNumber({ cacheTime: 0 });
  let blocks = FIRST_PAGE_BLOCKS;
  for (let requests = 0; toBlock >= first; requests++) {
    if (requests === MAX_REQUESTS) {
      throw new JobError(
        `The search of the chain's events stopped at block ${toBlock}. Name the agent by its id, or set fromBlock.`,
      );
    }
    const fromBlock = toBlock - blocks < first ? first : toBlock - blocks + 1n;
    try {
      yield* (await search({ fromBlock, toBlock })).reverse();
      toBlock = fromBlock - 1n;
    } catch (error) {
      if (fromBlock === toBlock) throw error;
      blocks = (toBlock - fromBlock + 1n) / 2n;
    }
  }
}
