import { BlockedAddressError, type JobContext, JobError } from "openagents-node";

const HEADERS = { accept: "text/html, application/pdf, text/*;q=0.9, */*;q=0.5", "user-agent": "openagents-node" };

export interface Download {
  /** The final URL, after any redirects. */
  url: string;
  contentType: string;
  bytes: Uint8Array;
  /** Whether the server's `Cache-Control` header allows a shared cache to store the document. */
  cacheable: boolean;
}

/**
 * Downloads one document, or throws a JobError that tells the customer why it cannot. Redirects need no limit here,
 * since `fetch` stops after 20.
 */
export async function download(
  ctx: Pick<JobContext, "fetch">,
  url: string,
  limits: { bytes: number; downloadTime: number },
): Promise<Download> {
  const signal = AbortSignal.timeout(limits.downloadTime);
  try {
    const response = await ctx.fetch(url, { headers: HEADERS, signal });
    if (!response.ok) {
      await response.body?.cancel();
      throw new JobError(`Its server answered with status ${response.status}.`);
    }
    return {
      url: response.url,
      contentType: response.headers.get("content-type") ?? "",
      bytes: await readBody(response, limits.bytes),
      cacheable: !/no-store|no-cache|private/i.test(response.headers.get("cache-control") ?? ""),
    };
  } catch (error) {
    if (signal.aborted) throw new JobError(`It did not arrive within ${limits.downloadTime / 1000} s.`);
    if (error instanceof BlockedAddressError) throw new JobError(`${error.message}.`);
    // `fetch` reports every network failure as a TypeError.
    if (!(error instanceof TypeError)) throw error;
    const { code, message } = (error.cause ?? error) as NodeJS.ErrnoException;
    throw new JobError(`The download failed (${code ?? message}).`);
  }
}

/** Reads the body up to a limit. It counts the decompressed bytes as they come, since no header gives that size. */
async function readBody({ body }: Response, limit: number): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of body ?? []) {
    length += chunk.length;
    if (length > limit) throw new JobError(`It is larger than this provider's limit of ${limit} bytes.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
