import { toSeconds } from "../../base/clock.js";
import { LIMITS } from "../../base/limits.js";
import { type HashedEvent, type NostrEvent, tagValue, tagValues } from "../../nostr/event.js";
import { relayUrl } from "../../relay-client/url.js";
import type { AgentRuntime } from "../agent-runtime.js";
import { CHAT, DIRECT_MESSAGE, INBOX_RELAYS } from "../core/kinds.js";
import type { Channel } from "../core/options.js";
import { AGENT_RETENTION } from "../store/agent-store.js";
import type { EventDraft } from "./agent-network.js";
import { wrap } from "./nip17.js";
import { replyTo, rootOf } from "./threads.js";

/** The room of whatever no signal caused. What is said in it goes to every channel. */
export const LOCAL_ROOM = "local";

export const roomOf = {
  person: (pubkey: string): string => `dm:${pubkey}`,
  channel: (id: string): string => `channel:${id}`,
  thread: (event: HashedEvent): string => `thread:${rootOf(event)}`,
  job: (id: string): string => `job:${id}`,
};

/** The kind of a room, such as `dm` or `channel`. */
export function roomKindOf(room = ""): string {
  return room.replace(/:.*/s, "");
}

/** The places where an agent talks. These methods are for actions' handlers: they do not pass the policy. */
export class Rooms {
  readonly #runtime: AgentRuntime;

  constructor(runtime: AgentRuntime) {
    this.#runtime = runtime;
  }

  /** Those that the operator named, and those that the agent created on a relay that it still has. */
  async channels(): Promise<Channel[]> {
    const { settings, store, network } = this.#runtime;
    const created = await store.values.under<Channel>("created:");
    return [...settings.channels, ...created.filter(({ relay }) => network.known.includes(relay))];
  }

  /** Publishes to the agent's relays. A group's event goes to that group's relay, and no other. */
  async publish(draft: EventDraft, group?: string): Promise<NostrEvent> {
    const { network } = this.#runtime;
    if (group === undefined) return network.publish(draft);
    const channel = (await this.channels()).find(({ id }) => id === group);
    if (!channel) throw new Error(`The agent is not in the group ${JSON.stringify(group)}. Add it to \`channels\`.`);
    return network.publish({ ...draft, tags: [...draft.tags, ["h", group]] }, [channel.relay]);
  }

  /** Says it in the room of the current cause. A job's room has only its history. */
  async say(text: string): Promise<void> {
    const { room = LOCAL_ROOM, id, requester } = this.#runtime.policy.cause;
    const [kind, ...name] = room.split(":");
    if (kind === "dm" && requester) await this.toPerson(requester, text);
    else if (kind === "channel") await this.toChannel(name.join(":"), text);
    else if (kind === "thread" && id) await this.toThread(await this.event(id), text);
    else await this.#said(room, text);
    if (room === LOCAL_ROOM) for (const channel of await this.channels()) await this.toChannel(channel.id, text);
  }

  async toPerson(recipient: string, text: string, replyToId?: string): Promise<string> {
    const id = await this.whisper(recipient, text, replyToId);
    await this.#said(roomOf.person(recipient), text);
    return id;
  }

  async toChannel(group: string, text: string): Promise<string> {
    const { id } = await this.publish({ kind: CHAT, tags: [], content: text }, group);
    await this.#said(roomOf.channel(group), text);
    return id;
  }

  async toThread(parent: HashedEvent, text: string, tags: string[][] = []): Promise<string> {
    const group = tagValue(parent.tags, "h");
    const draft = replyTo(parent, text, group ? "" : (this.#runtime.settings.relays[0] ?? ""));
    const { id } = await this.publish({ ...draft, tags: [...draft.tags, ...tags] }, group);
    await this.#said(roomOf.thread(parent), text);
    return id;
  }

  /** Sends a direct message (NIP-17) that stays out of the history, and so out of every prompt. */
  async whisper(recipient: string, content: string, replyToId?: string): Promise<string> {
    const { identity, network, clock, log } = this.#runtime;
    const tags = [["p", recipient], ...(replyToId ? [["e", replyToId]] : [])];
    const message = identity.hash({ kind: DIRECT_MESSAGE, created_at: toSeconds(clock.now()), tags, content });
    await network.send(wrap(message, identity, recipient), await this.#inboxOf(recipient));
    await network
      .send(wrap(message, identity, identity.pubkey))
      .catch(() => log.debug("No relay took the agent's own copy of a direct message."));
    return message.id;
  }

  async event(id: string): Promise<NostrEvent> {
    const event = await this.#runtime.network.find(id);
    if (!event) throw new Error(`None of the agent's relays has the event ${id}.`);
    return event;
  }

  async #inboxOf(recipient: string): Promise<string[]> {
    const { network, settings, store, policy } = this.#runtime;
    // Someone who has written to the agent has found its relays, and is waiting for an answer.
    const isKnown = policy.trusts(recipient) || (await store.history.of(roomOf.person(recipient))).length > 0;
    const [list] = await network.query({ kinds: [INBOX_RELAYS], authors: [recipient] }).catch((error: unknown) => {
      // While the relays are down, the answer waits in the outbox.
      if (isKnown) return [];
      throw error;
    });
    const urls = new Set(tagValues(list?.tags ?? [], "relay").flatMap((url) => relayUrl(url) ?? []));
    if (urls.size > 0) return [...urls].slice(0, LIMITS.relaysPerRequest);
    if (isKnown) return settings.relays;
    throw new Error(`${recipient} takes no direct messages: the agent's relays have no kind 10050 list of theirs.`);
  }

  async #said(room: string, text: string): Promise<void> {
    const { store, policy, clock } = this.#runtime;
    const { cause } = policy;
    // What a stranger has had the agent say elsewhere is fenced there, as an action is.
    await store.history.add(room, { type: cause.trusted || cause.room === room ? "chat" : "say", args: { text } });
    await store.values.set(`spoke:${room}`, clock.now(), AGENT_RETENTION);
    if (cause.room === room && cause.requester)
      await store.values.set(`exchange:${cause.id}`, cause.requester, AGENT_RETENTION);
  }
}
