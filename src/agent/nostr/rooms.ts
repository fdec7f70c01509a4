import { type Clock, toSeconds } from "../../base/clock.js";
import { LIMITS } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { type HashedEvent, type NostrEvent, tagValue, tagValues } from "../../nostr/event.js";
import type { Identity } from "../../nostr/identity.js";
import { isPublishable, relayUrl } from "../../relay-client/url.js";
import type { CauseTracker } from "../core/cause-tracker.js";
import { CHAT, DIRECT_MESSAGE, INBOX_RELAYS } from "../core/kinds.js";
import { type AgentSettings, type Channel, isTrusted } from "../core/options.js";
import { ALL_CHANNELS, LOCAL_ROOM, roomOf } from "../core/room.js";
import { AGENT_RETENTION } from "../store/agent-store.js";
import type { KeyValueStore } from "../store/key-value-store.js";
import type { RoomHistory } from "../store/room-history.js";
import type { AgentNetwork, EventDraft } from "./agent-network.js";
import { wrap } from "./nip17.js";
import { replyTo, rootOf } from "./threads.js";

/** @internal */
export interface RoomsDeps {
  settings: Pick<AgentSettings, "relays" | "channels" | "owner" | "allowed">;
  identity: Identity;
  network: AgentNetwork;
  values: KeyValueStore;
  history: RoomHistory;
  causes: CauseTracker;
  clock: Clock;
  log: Logger;
}

/**
 * Sends an agent's messages to people, channels and threads, and records them in each room's history. It is
 * `runtime.rooms`. These methods are for writing actions, and do not pass the policy themselves.
 *
 * @example
 * ```ts
 * import { Action } from "openagents-node/agent";
 *
 * export const ping = Action({ type: "ping", handler: ({ runtime }) => runtime.rooms.say("Pong") });
 * ```
 */
export class Rooms {
  readonly #deps: RoomsDeps;

  /** @internal */
  constructor(deps: RoomsDeps) {
    this.#deps = deps;
  }

  /** The agent's groups: those that the operator named, and those that it created on a relay that it still uses. */
  async channels(): Promise<Channel[]> {
    const { settings, values, network } = this.#deps;
    const created = await values.under<Channel>("created:");
    return [...settings.channels, ...created.filter(({ relay }) => network.known.includes(relay))];
  }

  /** Publishes an event to the agent's relays or, with `group`, to that group's relay and no other. */
  async publish(draft: EventDraft, group?: string): Promise<NostrEvent> {
    const { network } = this.#deps;
    if (group === undefined) return network.publish(draft);
    const channel = (await this.channels()).find(({ id }) => id === group);
    if (!channel) throw new Error(`The agent is not in the group ${JSON.stringify(group)}. Add it to \`channels\`.`);
    return network.publish({ ...draft, tags: [...draft.tags, ["h", group]] }, [channel.relay]);
  }

  /** Sends a text to the room of the current cause. In a job's room it is only added to the history. */
  say(text: string): Promise<void> {
    const { room, current } = this.#deps.causes;
    return this.#sendTo(room, text, current.id);
  }

  /**
   * Like `say`, for a stranger's text. The history records it so that prompts mark it as untrusted.
   * @internal
   */
  sayUntrusted(text: string): Promise<void> {
    const { causes } = this.#deps;
    const { room, current } = causes;
    return causes.because({ trusted: false }, () => this.#sendTo(room, text, current.id));
  }

  /** `id` is the event that a reply in a thread answers. */
  async #sendTo(room: string, text: string, id?: string): Promise<void> {
    const { settings } = this.#deps;
    const [kind, ...name] = room.split(":");
    if (kind === "dm") await this.toPerson(name.join(":"), text);
    else if (kind === "channel") await this.toChannel(name.join(":"), text);
    else if (kind === "thread" && id) await this.toThread(await this.event(id), text);
    else await this.#record(room, text);
    if (kind === LOCAL_ROOM && settings.owner) await this.toPersonUnrecorded(settings.owner, text);
    if (room === ALL_CHANNELS) for (const channel of await this.channels()) await this.toChannel(channel.id, text);
  }

  /** Sends a direct message (NIP-17), and returns its id. */
  async toPerson(recipient: string, text: string, replyToId?: string): Promise<string> {
    const id = await this.toPersonUnrecorded(recipient, text, replyToId);
    await this.#record(roomOf.person(recipient), text);
    return id;
  }

  /** Like `toPerson`, but the message stays out of the history, and so out of every prompt. */
  async toPersonUnrecorded(recipient: string, content: string, replyToId?: string): Promise<string> {
    const { identity, network, clock, log } = this.#deps;
    const tags = [["p", recipient], ...(replyToId ? [["e", replyToId]] : [])];
    const message = identity.hash({ kind: DIRECT_MESSAGE, created_at: toSeconds(clock.now()), tags, content });
    await network.send(wrap(message, identity, recipient), await this.#inboxRelaysOf(recipient));
    await network
      .send(wrap(message, identity, identity.pubkey))
      .catch(() => log.debug("No relay took the agent's own copy of a direct message."));
    return message.id;
  }

  /** Sends a chat message to one of the agent's groups, and returns its id. */
  async toChannel(group: string, text: string): Promise<string> {
    const { id } = await this.publish({ kind: CHAT, tags: [], content: text }, group);
    await this.#record(roomOf.channel(group), text);
    return id;
  }

  /** Replies in public to an event, with any extra tags, and returns the reply's id. */
  async toThread(parent: HashedEvent, text: string, tags: string[][] = []): Promise<string> {
    const group = tagValue(parent.tags, "h");
    const draft = replyTo(parent, text, group ? "" : (this.#deps.settings.relays.find(isPublishable) ?? ""));
    const { id } = await this.publish({ ...draft, tags: [...draft.tags, ...tags] }, group);
    await this.#record(roomOf.thread(rootOf(parent)), text);
    return id;
  }

  /** The event with this id. Throws if none of the agent's relays has it. */
  async event(id: string): Promise<NostrEvent> {
    const event = await this.#deps.network.find(id);
    if (!event) throw new Error(`None of the agent's relays has the event ${id}.`);
    return event;
  }

  /** The relays at which someone receives direct messages. */
  async #inboxRelaysOf(recipient: string): Promise<readonly string[]> {
    const { network, settings, history } = this.#deps;
    // Someone who has written to the agent knows its relays, so they can be answered there without an inbox list.
    const isKnown = isTrusted(recipient, settings) || (await history.of(roomOf.person(recipient))).length > 0;
    const [list] = await network.query({ kinds: [INBOX_RELAYS], authors: [recipient] }).catch((error: unknown) => {
      // While the relays are down, the message waits in the outbox.
      if (isKnown) return [];
      throw error;
    });
    const urls = new Set(tagValues(list?.tags ?? [], "relay").flatMap((url) => relayUrl(url) ?? []));
    if (urls.size > 0) return [...urls].slice(0, LIMITS.relaysPerRequest);
    if (isKnown) return settings.relays;
    throw new Error(`${recipient} takes no direct messages: the agent's relays have no kind 10050 list of theirs.`);
  }

  /** Records what the agent said: in the history, for the channel cooldown, and for the `potential_friend` scan. */
  async #record(room: string, text: string): Promise<void> {
    const { values, history, causes, clock } = this.#deps;
    const cause = causes.current;
    // A stranger in one room can make the agent speak in another. There the text is recorded as an action instead of
    // a chat, so that prompts mark it as untrusted.
    await history.add(room, { type: cause.trusted || cause.room === room ? "chat" : "say", args: { text } });
    await values.set(`spoke:${room}`, clock.now(), AGENT_RETENTION);
    if (cause.room === room && cause.requester)
      await values.set(`exchange:${cause.id}`, cause.requester, AGENT_RETENTION);
  }
}
