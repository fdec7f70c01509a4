import { type Clock, SECOND } from "../../../base/clock.js";
import { JobError, messageOf } from "../../../base/errors.js";
import { LIMITS } from "../../../base/limits.js";
import { download, type FileDownload, onFirstServer } from "../../../files/blossom.js";
import type { Bytes, Digest } from "../../../files/bytes.js";
import { type FileLink, mediaType } from "../../../files/link.js";
import { RELAY_EVENT_BYTES } from "../../../nip90/files.js";
import { uploadMessages } from "../../../rpc/chunks.js";
import type { Connector } from "../../../rpc/connector.js";
import { hasRpcCode } from "../../../rpc/rpc-error.js";
import { retryPoolCall } from "../../pool/retry-pool-call.js";

export const NO_FILE_SERVER =
  "its pool has nowhere to keep files. Set BLOSSOM_SERVERS, or POOL_FILES_PORT and POOL_FILES_URL, on the pool.";

/** What a pool can do with files. */
export type FileSupport = Awaited<ReturnType<Connector["describeFiles"]>>;

/** Where the pool is to store a file: a result on its server with this number, or a sub-job's input at this URL. */
export type FilePlace = { server: number } | { uploadTo: string };

export interface NodeFilesDeps {
  connector: Connector;
  /** Connects only to addresses that the address guard allows. */
  fetch: typeof fetch;
  clock: Clock;
  signal: AbortSignal;
}

/**
 * Asks the pool what it can do with files, or where a sub-job's provider takes uploads. A foreign pool does not know
 * the call, and can do nothing.
 */
export function fileSupportOf(
  { connector, clock, signal }: Omit<NodeFilesDeps, "fetch">,
  provider = "",
): Promise<FileSupport> {
  return retryPoolCall(() => connector.describeFiles({ provider }, { signal }), clock, signal).catch(
    (error: unknown) => {
      if (!hasRpcCode(error, "UNIMPLEMENTED")) throw error;
      const noUploads = { uploadServers: [], restoresTexts: false, ownProvider: false };
      return { ...noUploads, servers: 0, maxFileBytes: LIMITS.fileBytes, maxEventBytes: RELAY_EVENT_BYTES };
    },
  );
}

/**
 * Fetches a job's input, and gives it to `save`. The pool is asked first, since only it can read customers' uploads. If
 * the pool restarts meanwhile, `save` is called again.
 */
export async function fetchInput(
  job: string,
  { url, sha256 }: FileLink,
  save: (file: FileDownload) => Promise<void>,
  { connector, fetch: guarded, clock, signal }: NodeFilesDeps,
): Promise<void> {
  async function fromPool(): Promise<void> {
    const pieces = connector.getFile({ job, url, sha256 }, { signal })[Symbol.asyncIterator]();
    async function* bytes(): Bytes {
      for (let next = await pieces.next(); !next.done; next = await pieces.next()) yield next.value.data;
    }
    try {
      await save({ type: mediaType((await pieces.next()).value?.type), bytes: bytes() });
    } finally {
      await pieces.return?.();
    }
  }
  try {
    if (sha256) return await retryPoolCall(fromPool, clock, signal);
  } catch (error) {
    if (!hasRpcCode(error, "NOT_FOUND", "UNIMPLEMENTED")) throwAsJobError(error);
  }
  // A data: URL holds its own bytes, so no address is dialled.
  const transfer = { fetch: /^data:/i.test(url) ? fetch : guarded, stallTimeout: LIMITS.fileStallSeconds * SECOND };
  const done = new AbortController();
  try {
    await save(await download(url, { ...transfer, clock, signal: AbortSignal.any([signal, done.signal]) }));
  } finally {
    done.abort();
  }
}

/** Has the pool store a file in the first of these places that takes it, and returns the URL. */
export async function storeFile(
  file: Digest & { job: string; type: string },
  read: () => Bytes,
  places: FilePlace[],
  { connector, clock, signal }: NodeFilesDeps,
): Promise<string> {
  const put = (place: FilePlace): Promise<{ url: string }> =>
    connector.putFile(uploadMessages({ ...file, ...place }, read()), { signal });
  const { url } = await onFirstServer(places, (place) =>
    retryPoolCall(() => put(place), clock, signal).catch(throwAsJobError),
  );
  return url;
}

/** Rethrows an error, turning the pool's refusal into a JobError, so that the customer sees the reason. */
function throwAsJobError(error: unknown): never {
  throw hasRpcCode(error, "INVALID_ARGUMENT", "RESOURCE_EXHAUSTED") ? new JobError(messageOf(error)) : error;
}
