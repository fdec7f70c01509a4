import { type HashedEvent, tagValue, tagValues } from "../../nostr/event.js";
import type { AgentRuntime } from "../agent-runtime.js";
import { CHAT, COMMENT, DIRECT_MESSAGE, NOTE } from "../core/kinds.js";
import type { SignalFields, SignalGroup } from "../core/signal.js";
import { wrapsFor } from "../nostr/nip17.js";
import { roomOf } from "../nostr/rooms.js";
import { parentOf } from "../nostr/threads.js";
import { replyInRoom } from "./responses.js";

export const MESSAGING_SIGNALS: SignalGroup = {
  filters: ({ pubkey }) => [wrapsFor(pubkey), { kinds: [NOTE, COMMENT], "#p": [pubkey] }],
  rules: [
    {
      type: "directive",
      task: "Your owner has given you an instruction. Answer it.",
      kinds: [DIRECT_MESSAGE],
      read: ({ pubkey }, { settings }) => pubkey === settings.owner && { room: roomOf.person(pubkey) },
      reply: replyInRoom,
    },
    {
      type: "dm_received",
      task: "Someone has sent you a private message. Answer it helpfully.",
      kinds: [DIRECT_MESSAGE],
      read: ({ pubkey }) => ({ room: roomOf.person(pubkey) }),
      reply: replyInRoom,
    },
    {
      type: "channel_mention",
      task: "Someone has mentioned you in a channel. Answer them.",
      kinds: [CHAT],
      read: (event, runtime, relay) =>
        tagValues(event.tags, "p").includes(runtime.pubkey) && inChannel(event, runtime, relay),
      reply: replyInRoom,
    },
    {
      type: "channel_message",
      task: "You are taking part in a channel. Be helpful and brief.",
      kinds: [CHAT],
      read: inChannel,
      reply: replyInRoom,
    },
    {
      type: "reply_to_own_post",
      task: "Someone has replied in public to a post of yours.",
      kinds: [NOTE, COMMENT],
      async read(event, { network, pubkey }) {
        const id = parentOf(event);
        const parent = id ? await network.find(id) : undefined;
        const community = tagValue(event.tags, "h");
        return parent?.pubkey === pubkey && { room: roomOf.thread(event), parentCid: id, community };
      },
      reply: replyInRoom,
    },
  ],
};

/** Only a group's own relay knows who may write in it. */
async function inChannel({ tags }: HashedEvent, { rooms }: AgentRuntime, relay: string): Promise<SignalFields | false> {
  const channel = (await rooms.channels()).find((one) => one.id === tagValue(tags, "h") && one.relay === relay);
  if (!channel) return false;
  const { id, name = id } = channel;
  return { room: roomOf.channel(id), channelId: id, channelName: name, community: id };
}
