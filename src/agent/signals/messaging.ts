import { type HashedEvent, tagValue, tagValues } from "../../nostr/event.js";
import { CHAT, COMMENT, DIRECT_MESSAGE, NOTE } from "../core/kinds.js";
import { roomOf } from "../core/room.js";
import type { SignalContext, SignalFields, SignalGroup } from "../engine/signal-rule.js";
import { wrapsFor } from "../nostr/nip17.js";
import { parentOf, rootOf } from "../nostr/threads.js";
import { replyInRoom } from "./responses.js";

/** Signals about direct messages, messages in channels, replies to the agent's posts, and mentions. */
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
      read: (event, context, relay) =>
        tagValues(event.tags, "p").includes(context.pubkey) && inChannel(event, context, relay),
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
        return parent?.pubkey === pubkey && { room: roomOf.thread(rootOf(event)), parentCid: id, community };
      },
      reply: replyInRoom,
    },
    {
      type: "mention",
      task: "Someone has mentioned you in public. Your response is a public reply.",
      kinds: [NOTE, COMMENT],
      read: (event, { pubkey }) =>
        tagValues(event.tags, "p").includes(pubkey) && {
          room: roomOf.thread(rootOf(event)),
          community: tagValue(event.tags, "h"),
        },
      reply: replyInRoom,
    },
  ],
};

/** A group's message counts only from that group's relay, since no other relay checks who may write in it. */
async function inChannel(
  { tags }: HashedEvent,
  { rooms }: SignalContext,
  relay: string,
): Promise<SignalFields | false> {
  const channel = (await rooms.channels()).find((one) => one.id === tagValue(tags, "h") && one.relay === relay);
  if (!channel) return false;
  const { id, name = id } = channel;
  return { room: roomOf.channel(id), channelId: id, channelName: name, community: id };
}
