import { type JobReply, parseReply } from "../../nip90/reply.js";
import { isEncrypted, type ParsedRequest, parseRequest } from "../../nip90/request.js";
import { isDone, progressByWorker, type WorkerProgress } from "../../nip90/worker-progress.js";
import type { Identity } from "../../nostr/identity.js";
import type { OutgoingRequest } from "../../store/tables/outgoing-request-table.js";
import type { Tables } from "../../store/tables/tables.js";

/** Where one of the pool's own requests stands. It is decrypted, and lives in memory alone. */
export interface RequestProgress {
  order: OutgoingRequest;
  standings: WorkerProgress[];
  /** How many workers have given their result. */
  done: number;
  /** No more results are to be expected. */
  over: boolean;
}

/** Reads a request that this key wrote. */
export function parseOwnRequest(
  identity: Identity,
  { event, provider = "", expiresAt }: Pick<OutgoingRequest, "event" | "provider" | "expiresAt">,
): ParsedRequest {
  return parseRequest(event, { pubkey: provider, decrypt: (_, text) => identity.decrypt(provider, text) }, expiresAt);
}

export async function readProgress(
  tables: Tables,
  identity: Identity,
  order: OutgoingRequest,
  now: number,
): Promise<RequestProgress> {
  const { event, provider, cancelled = false, expiresAt } = order;
  const replies: JobReply[] = [];
  for (const reply of await tables.outgoingRequests.repliesTo(event.id)) {
    const decrypt = isEncrypted(event) ? (text: string) => identity.decrypt(reply.pubkey, text) : undefined;
    // A reply that does not decrypt says nothing.
    await parseReply(reply, decrypt).then(
      (read) => replies.push(read),
      () => {},
    );
  }
  const standings = progressByWorker(replies);
  const refused = provider !== undefined && standings.some(({ status }) => status === "ERROR");
  return { order, standings, done: standings.filter(isDone).length, over: cancelled || refused || expiresAt <= now };
}
