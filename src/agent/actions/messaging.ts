import { z } from "zod";
import * as field from "../core/fields.js";
import { NOTE } from "../core/kinds.js";
import { Action } from "../engine/action-api.js";

export const chat = Action({
  type: "chat",
  description: "Say something in this conversation.",
  schema: z.object({ text: field.messageText }),
  risk: "safe",
});

export const send_dm = Action({
  type: "send_dm",
  description: "Send someone a private message.",
  schema: z.object({ to: field.pubkey, content: field.messageText, replyTo: field.eventRef.optional() }),
  async handler({ data, runtime }) {
    const { to, content, replyTo } = data.message.args;
    return { txHash: await runtime.rooms.toPerson(to, content, replyTo) };
  },
});

export const send_to_channel = Action({
  type: "send_to_channel",
  description: "Write in a channel that you are in.",
  schema: z.object({ channelId: field.groupId, content: field.messageText }),
  async handler({ data, runtime }) {
    const { channelId, content } = data.message.args;
    return { txHash: await runtime.rooms.toChannel(channelId, content) };
  },
});

export const create_post = Action({
  type: "create_post",
  description: "Publish a post: for everyone, or in a community that you are in.",
  schema: z.object({
    content: field.messageText,
    title: z.string().max(200).optional(),
    topics: z.array(z.string().min(1).max(100)).max(20).default([]),
    community: field.groupId.optional(),
  }),
  async handler({ data, runtime }) {
    const { content, title, topics, community } = data.message.args;
    const hashtags = topics.map((topic) => ["t", field.withoutHash(topic.trim().toLowerCase())]);
    const tags = [...(title ? [["subject", title]] : []), ...hashtags];
    return { txHash: (await runtime.rooms.publish({ kind: NOTE, content, tags }, community)).id };
  },
});

export const post_reply = Action({
  type: "post_reply",
  description: "Reply in public to a post, a comment, a patch or an issue.",
  schema: z.object({ parentCid: field.eventRef, content: field.messageText }),
  async handler({ data, runtime: { rooms } }) {
    const { parentCid, content } = data.message.args;
    return { txHash: await rooms.toThread(await rooms.event(parentCid), content) };
  },
});
