import { readBodyUpTo } from "../../base/body.js";
import type { AgentRuntime } from "../agent-runtime.js";
import { NETWORK_TIMEOUT } from "../nostr/agent-network.js";

const MAX_BYTES = 64 * 1024;

/** A small file that a stranger has named on chain. Whatever takes a connection passes the address guard. */
export async function fetchSmallFile(uri: string, runtime: AgentRuntime, ipfsGateway?: string): Promise<Buffer> {
  const late = new AbortController();
  const cancel = runtime.clock.after(NETWORK_TIMEOUT, () => late.abort(new Error("It took too long.")));
  try {
    const url = ipfsGateway
      ? uri.replace(/^ipfs:\/\//i, () => `${ipfsGateway.replace(/\/(ipfs\/?)?$/, "")}/ipfs/`)
      : uri;
    const response = await (/^data:/i.test(url) ? fetch : runtime.fetch)(url, { signal: late.signal });
    if (!response.ok) throw new Error(`The answer was ${response.status}.`);
    const body = await readBodyUpTo(response, MAX_BYTES);
    if (!body) throw new Error(`It has more than ${MAX_BYTES} bytes.`);
    return body;
  } finally {
    cancel();
    late.abort();
  }
}
