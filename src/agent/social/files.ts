import { readBodyUpTo } from "../../base/body.js";
import { withTimeout } from "../../base/timeout.js";
import type { AgentContext } from "../engine/action-api.js";
import { NETWORK_TIMEOUT } from "../nostr/agent-network.js";

const MAX_BYTES = 64 * 1024;

export type FetchDeps = Pick<AgentContext, "fetch" | "clock">;

/**
 * Fetches a small file whose URI a stranger has put on chain. Anything but a `data:` URI goes through the address
 * guard.
 */
export function fetchSmallFile(uri: string, deps: FetchDeps, ipfsGateway?: string): Promise<Buffer> {
  const url = ipfsGateway ? uri.replace(/^ipfs:\/\//i, () => `${ipfsGateway.replace(/\/(ipfs\/?)?$/, "")}/ipfs/`) : uri;
  const done = new AbortController();
  const read = async (timeout: AbortSignal): Promise<Buffer> => {
    const signal = AbortSignal.any([timeout, done.signal]);
    const response = await (/^data:/i.test(url) ? fetch : deps.fetch)(url, { signal });
    if (!response.ok) throw new Error(`The answer was ${response.status}.`);
    const body = await readBodyUpTo(response, MAX_BYTES);
    if (!body) throw new Error(`It has more than ${MAX_BYTES} bytes.`);
    return body;
  };
  // Aborting at the end closes the connection of a response whose body was not read.
  return withTimeout(deps.clock, NETWORK_TIMEOUT, read, "It took too long.").finally(() => done.abort());
}
