import { DAY, SECOND, toSeconds } from "../../base/clock.js";
import { wrapUntrusted } from "../../base/prompt-fence.js";
import type { HashedEvent } from "../../nostr/event.js";
import type { AgentContext } from "../engine/action-api.js";
import { parseApprovalReply } from "../engine/approval.js";
import { MAX_LINE } from "../engine/prompt.js";
import { MAX_BACKDATING, unwrap, wrapsFor } from "../nostr/nip17.js";
import { AGENT_RETENTION } from "../store/agent-store.js";
import type { InboxMessage } from "./results.js";

/**
 * The most characters that one call returns. A prompt would cut a longer result, and what it cut would count as read.
 */
const MAX_PAGE = MAX_LINE - 100;
/** Marks a message as read, for longer than the message can be returned. */
const READ_MARK = { limit: 1, ttl: AGENT_RETENTION + 2 * DAY };

export type InboxDeps = Pick<AgentContext, "network" | "identity" | "pubkey" | "clock">;

/** The direct messages that others have sent to the agent in the last 30 days, oldest first. */
export async function receivedMessages({ network, identity, pubkey, clock }: InboxDeps): Promise<HashedEvent[]> {
  const now = clock.now();
  const wraps = await network.query({ ...wrapsFor(pubkey), since: toSeconds(now - AGENT_RETENTION - MAX_BACKDATING) });
  return wraps
    .flatMap((wrap) => unwrap(wrap, identity) ?? [])
    .filter((message) => message.pubkey !== pubkey)
    .filter(({ created_at }) => created_at >= toSeconds(now - AGENT_RETENTION) && created_at <= toSeconds(now + DAY))
    .sort((a, b) => a.created_at - b.created_at);
}

/** Returns the oldest unread messages, and marks them as read. The owner's approvals are left out. */
export async function takeUnread(deps: InboxDeps & Pick<AgentContext, "store" | "settings">): Promise<InboxMessage[]> {
  const { store, settings } = deps;
  const unread: InboxMessage[] = [];
  for (const { id, pubkey: from, created_at, content } of await receivedMessages(deps)) {
    if (from === settings.owner && parseApprovalReply(content)) continue;
    if (await store.values.get(`read:${id}`)) continue;
    const message = { id, from, date: new Date(created_at * SECOND).toISOString(), content: wrapUntrusted(content) };
    if (unread.length > 0 && JSON.stringify([...unread, message]).length > MAX_PAGE) break;
    if (await store.values.count(`read:${id}`, READ_MARK)) unread.push(message);
  }
  return unread;
}
