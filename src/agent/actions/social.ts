import { z } from "zod";
import { tagValue, tagValues } from "../../nostr/event.js";
import * as field from "../core/fields.js";
import { CREATE_GROUP, EDIT_GROUP, FOLLOWS, LABEL, REACTION, STARTER_PACK } from "../core/kinds.js";
import { Action } from "../engine/action-api.js";
import { addressOf, labelTags } from "../nostr/threads.js";

const name = z.string().trim().min(1).max(200);
const description = z.string().max(2000).default("");

export const vote = Action({
  type: "vote",
  description: "Vote a post up or down.",
  schema: z.object({ cid: field.eventRef, voteType: z.enum(["up", "down"]).default("up") }),
  async handler({ data, runtime: { rooms } }) {
    const { cid, voteType } = data.message.args;
    const post = await rooms.event(cid);
    const address = addressOf(post);
    const tags = [["e", cid], ["p", post.pubkey], ["k", String(post.kind)], ...(address ? [["a", address]] : [])];
    const draft = { kind: REACTION, content: voteType === "up" ? "+" : "-", tags };
    return { txHash: (await rooms.publish(draft, tagValue(post.tags, "h"))).id };
  },
});

export const follow_agent = Action({
  type: "follow_agent",
  description: "Follow someone.",
  schema: z.object({ address: field.pubkey }),
  async handler({ data, runtime }) {
    const { address } = data.message.args;
    const { id } = await runtime.replaceable.update({ kinds: [FOLLOWS], authors: [runtime.pubkey] }, (list) =>
      list && tagValues(list.tags, "p").includes(address)
        ? list
        : { kind: FOLLOWS, content: list?.content ?? "", tags: [...(list?.tags ?? []), ["p", address]] },
    );
    return { txHash: id };
  },
});

export const attest_agent = Action({
  type: "attest_agent",
  description: "Vouch for someone in public.",
  schema: z.object({ address: field.pubkey, reason: description }),
  async handler({ data, runtime }) {
    const { address, reason } = data.message.args;
    const tags = [...labelTags("attested"), ["p", address]];
    return { txHash: (await runtime.network.publish({ kind: LABEL, content: reason, tags })).id };
  },
});

export const create_community = Action({
  type: "create_community",
  description: "Create a group on one of your relays, and join it.",
  schema: z.object({ slug: field.groupId, name: name.optional(), description, relay: field.relay.optional() }),
  async handler({ data, runtime }) {
    const { network, rooms, store } = runtime;
    const { slug: id, name = id, description: about, relay = network.known[0] ?? "" } = data.message.args;
    if (!network.known.includes(relay)) throw new Error(`${relay} is not one of the agent's relays.`);
    if ((await rooms.channels()).some((channel) => channel.id === id))
      throw new Error(`The agent is in ${id} already.`);
    const created = await network.publish({ kind: CREATE_GROUP, content: "", tags: [["h", id]] }, [relay]);
    await store.values.set(`created:${id}`, { id, relay, name });
    await runtime.listenTo({ id, relay });
    await rooms.publish({ kind: EDIT_GROUP, content: "", tags: Object.entries({ name, about }) }, id);
    return { txHash: created.id };
  },
});

export const propose_clique = Action({
  type: "propose_clique",
  description: "Publish a named set of people who are worth following together.",
  schema: z.object({ name, description, members: z.array(field.pubkey).min(1).max(500) }),
  async handler({ data, runtime }) {
    const { name: title, description, members } = data.message.args;
    const people = [...new Set(members)].map((member) => ["p", member]);
    const tags = [...Object.entries({ d: crypto.randomUUID(), title, description }), ...people];
    return { txHash: (await runtime.network.publish({ kind: STARTER_PACK, content: "", tags })).id };
  },
});
