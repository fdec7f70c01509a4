import { DAY, toSeconds } from "../../base/clock.js";
import { ANNOUNCEMENT, FIRST_REQUEST, LAST_REQUEST } from "../../nip90/kinds.js";
import { parseListing } from "../../nip90/listing.js";
import { mayAnswer } from "../../nip90/request.js";
import { type HashedEvent, type NostrEvent, tagValue, tagValues } from "../../nostr/event.js";
import { CLASSIFIED, GROUP, NOTE, REPOSITORY } from "../core/kinds.js";
import type { SignalContext, SignalFields, SignalGroup } from "../engine/signal-rule.js";
import { addressOf } from "../nostr/threads.js";
import { messageSender } from "./responses.js";

const REQUESTS = Array.from({ length: LAST_REQUEST - FIRST_REQUEST + 1 }, (_, index) => FIRST_REQUEST + index);
/** A topic raises `community_gap` if this many people have written on it within a week. */
const MIN_AUTHORS = 5;
const WEEK = 7 * DAY;

/** Signals about services, repositories, job requests and topics that match the agent's `interests`. */
export const INTEREST_SIGNALS: SignalGroup = {
  filters: ({ settings }) =>
    settings.interests.length > 0 ? [{ kinds: [ANNOUNCEMENT, CLASSIFIED] }, { kinds: REQUESTS }] : [],
  rules: [
    {
      type: "service",
      task: "A service is on offer that matches your interests. Decide whether to write to its provider.",
      kinds: [ANNOUNCEMENT, CLASSIFIED],
      read(event, context) {
        const listing = parseListing(event as NostrEvent);
        const offers = listing && [listing, ...listing.actions.map(({ meta }) => meta)];
        const text = offers
          ?.flatMap(({ name, description }) => [name, description])
          .filter((one) => typeof one === "string");
        // A node announces itself again every few minutes, so the signal is raised once per address.
        return matchInterests(event, context, text?.join("\n"), addressOf(event));
      },
      decisions: { ASK: messageSender },
    },
    {
      type: "interesting_project",
      task: "A repository matches your interests. Decide whether to offer your help, in public.",
      kinds: [REPOSITORY],
      read(event, context) {
        const fields = matchInterests(event, context, event.content, addressOf(event));
        return fields && { ...fields, projectId: fields.subject };
      },
      decisions: { OFFER: ({ projectId }, message) => [{ type: "propose_collab", args: { projectId, message } }] },
    },
    {
      type: "bounty",
      task: "Someone bids for a job that matches your interests. Decide whether to write to them.",
      kinds: REQUESTS,
      read(event, context) {
        const bid = Number(tagValue(event.tags, "bid"));
        const isOpen = Number.isSafeInteger(bid) && bid > 0 && mayAnswer(event as NostrEvent, context.pubkey);
        const fields =
          isOpen && matchInterests(event, context, [event.content, ...tagValues(event.tags, "i")].join("\n"));
        return fields && { ...fields, bid };
      },
      decisions: { OFFER: messageSender },
    },
    {
      type: "community_gap",
      task: "Many write on a topic of yours, and it has no group. Decide whether to create one, described by your message.",
      scan: topicsWithoutGroup,
      decisions: {
        CREATE: ({ community: name = "" }, description) => [
          { type: "create_community", args: { slug: name.replace(/\s+/g, "-"), name, description } },
        ],
      },
    },
  ],
};

/** The signal's fields, if the event's headings, text or topics contain one of the agent's interests. */
function matchInterests(
  { tags, content }: HashedEvent,
  { settings }: SignalContext,
  body = content,
  subject?: string,
): SignalFields | false {
  const headings = ["name", "title", "summary", "description", "about"].flatMap((name) => tagValues(tags, name));
  const messagePreview = [...headings, body].filter(Boolean).join("\n").trim();
  const words = wordsOf([messagePreview, ...tagValues(tags, "t")].join(" "));
  const topics = settings.interests.filter((topic) => words.includes(wordsOf(topic)));
  return topics.length > 0 && { messagePreview, topics, subject };
}

/** Normalises a text to lower-case words with a space on either side, so that "ai" is not found in "said". */
function wordsOf(text: string): string {
  return ` ${text
    .toLowerCase()
    .replace(/[^\p{L}\p{N}\p{M}+]+/gu, " ")
    .trim()} `;
}

async function topicsWithoutGroup({ settings, network, rooms, clock }: SignalContext): Promise<SignalFields[]> {
  if (settings.interests.length === 0) return [];
  const known = await network.query({ kinds: [GROUP] }, network.known);
  const names = [
    ...known.flatMap(({ tags }) => [tagValue(tags, "d"), tagValue(tags, "name")]),
    ...(await rooms.channels()).flatMap(({ id, name }) => [id, name]),
  ];
  const covered = wordsOf(names.join(" "));
  const signals: SignalFields[] = [];
  for (const topic of settings.interests.filter((one) => !covered.includes(wordsOf(one)))) {
    const notes = await network.query({
      kinds: [NOTE],
      "#t": [topic],
      since: toSeconds(clock.now() - WEEK),
      limit: 100,
    });
    const count = new Set(notes.map(({ pubkey }) => pubkey)).size;
    if (count >= MIN_AUTHORS) signals.push({ subject: topic, community: topic, messagePreview: topic, count });
  }
  return signals;
}
