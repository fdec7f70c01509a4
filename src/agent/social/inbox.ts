import { DAY, SECOND, toSeconds } from "../../base/clock.js";
import { wrapUntrusted } from "../../base/prompt-fence.js";
import type { HashedEvent } from "../../nostr/event.js";
import type { AgentRuntime } from "../agent-runtime.js";
import { MAX_LINE } from "../engine/prompt.js";
import { MAX_BACKDATING, unwrap, wrapsFor } from "../nostr/nip17.js";
import { AGENT_RETENTION } from "../store/agent-store.js";

/** In characters. A prompt cuts a longer result, and what it cut would count as read. */
const PAGE = MAX_LINE - 100;
/** A mark outlasts the time in which its message can be read. */
const ONCE = { limit: 1, ttl: AGENT_RETENTION + 2 * DAY };

export interface InboxMessage {
  id: string;
  from: string;
  date: string;
  /** Fenced as untrusted. */
  content: string;
}

/** What others have written to the agent within its memory, oldest first. */
export async function receivedMessages({ network, identity, pubkey, clock }: AgentRuntime): Promise<HashedEvent[]> {
  const now = clock.now();
  const wraps = await network.query({ ...wrapsFor(pubkey), since: toSeconds(now - AGENT_RETENTION - MAX_BACKDATING) });
  return wraps
    .flatMap((wrap) => unwrap(wrap, identity) ?? [])
    .filter((message) => message.pubkey !== pubkey)
    .filter(({ created_at }) => created_at >= toSeconds(now - AGENT_RETENTION) && created_at <= toSeconds(now + DAY))
    .sort((a, b) => a.created_at - b.created_at);
}

/** The oldest unread messages, which are read from now on. */
export async function takeUnread(runtime: AgentRuntime): Promise<InboxMessage[]> {
  const { store, settings, performer } = runtime;
  const unread: InboxMessage[] = [];
  for (const { id, pubkey: from, created_at, content } of await receivedMessages(runtime)) {
    if (from === settings.owner && performer.isRuling(content)) continue;
    if (await store.values.get(`read:${id}`)) continue;
    const message = { id, from, date: new Date(created_at * SECOND).toISOString(), content: wrapUntrusted(content) };
    if (unread.length > 0 && JSON.stringify([...unread, message]).length > PAGE) break;
    if (await store.values.count(`read:${id}`, ONCE)) unread.push(message);
  }
  return unread;
}
