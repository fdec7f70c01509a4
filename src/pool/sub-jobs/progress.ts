import { type JobReply, parseReply } from "../../nip90/reply.js";
import { isEncrypted, type ParsedRequest, parseRequest } from "../../nip90/request.js";
import { isDone, progressByWorker, type WorkerProgress } from "../../nip90/worker-progress.js";
import type { Identity } from "../../nostr/identity.js";
import type { OutgoingRequest } from "../../store/tables/outgoing-request-table.js";
import type { Tables } from "../../store/tables/tables.js";

/**
 * The state of a request that the pool sent, worked out from its replies. It holds decrypted text, so it is never
 * stored.
 */
export interface RequestProgress {
  request: OutgoingRequest;
  workers: WorkerProgress[];
  /** How many workers have sent a result. */
  done: number;
  /** Whether no more results can come: the request was cancelled, has expired, or was failed by its named provider. */
  over: boolean;
}

/** Parses a request that the pool itself signed, and decrypts it if necessary. */
export function parseOwnRequest(
  identity: Identity,
  { event, provider = "", expiresAt }: Pick<OutgoingRequest, "event" | "provider" | "expiresAt">,
): ParsedRequest {
  return parseRequest(event, { pubkey: provider, decrypt: (_, text) => identity.decrypt(provider, text) }, expiresAt);
}

/** Reads and decrypts the stored replies to a request. */
export async function readProgress(
  tables: Tables,
  identity: Identity,
  request: OutgoingRequest,
  now: number,
): Promise<RequestProgress> {
  const { event, provider, cancelled = false, expiresAt } = request;
  const replies: JobReply[] = [];
  for (const reply of await tables.outgoingRequests.repliesTo(event.id)) {
    const decrypt = isEncrypted(event) ? (text: string) => identity.decrypt(reply.pubkey, text) : undefined;
    // A reply that cannot be decrypted is ignored.
    await parseReply(reply, decrypt).then(
      (read) => replies.push(read),
      () => {},
    );
  }
  const workers = progressByWorker(replies);
  const failed = provider !== undefined && workers.some(({ status }) => status === "ERROR");
  return { request, workers, done: workers.filter(isDone).length, over: cancelled || failed || expiresAt <= now };
}
