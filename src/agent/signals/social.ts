import { tagValues } from "../../nostr/event.js";
import { FOLLOWS, LABEL } from "../core/kinds.js";
import type { SignalContext, SignalFields, SignalGroup } from "../engine/signal-rule.js";
import { attestSender, followSender, messageSender } from "./responses.js";

const MIN_CONTACTS = 3;

/** Signals about followers and attestations. */
export const SOCIAL_SIGNALS: SignalGroup = {
  filters: ({ pubkey }) => [
    { kinds: [FOLLOWS], "#p": [pubkey] },
    { kinds: [LABEL], "#p": [pubkey] },
  ],
  rules: [
    {
      type: "new_follower",
      task: "Someone has begun to follow you. Decide whether to follow back. Your message is sent as a welcome.",
      kinds: [FOLLOWS],
      read: ({ pubkey, tags }, context) =>
        tagValues(tags, "p").includes(context.pubkey) && { subject: pubkey, messagePreview: "", event: undefined },
      decisions: { FOLLOW: followSender, WELCOME: messageSender },
    },
    {
      type: "attestation_received",
      task: "Someone has put a public label on you. Decide whether to thank them in private.",
      kinds: [LABEL],
      read: ({ tags }, { pubkey }) => tagValues(tags, "p").includes(pubkey) && { labels: tagValues(tags, "l") },
      decisions: { THANK: messageSender },
    },
    {
      type: "potential_friend",
      task: "You have often talked with someone whom you do not follow. Decide whether to follow them.",
      scan: (context) => frequentContacts("exchange:", FOLLOWS, context),
      decisions: { FOLLOW: followSender },
    },
    {
      type: "attestation_opportunity",
      task: "A provider has done several jobs for you. Decide whether to vouch for it, with your message as the reason.",
      scan: (context) => frequentContacts("result:", LABEL, context),
      decisions: { ATTEST: attestSender },
    },
  ],
};

/**
 * The keys that are stored at least MIN_CONTACTS times under the prefix, and that the agent has not yet named in an
 * event of this kind.
 */
async function frequentContacts(
  prefix: string,
  kind: number,
  { values, network, pubkey }: SignalContext,
): Promise<SignalFields[]> {
  const counts = new Map<string, number>();
  for (const key of await values.under<string>(prefix)) counts.set(key, (counts.get(key) ?? 0) + 1);
  const frequent = [...counts].filter(([, count]) => count >= MIN_CONTACTS);
  if (frequent.length === 0) return [];
  const named = new Set(
    (await network.query({ kinds: [kind], authors: [pubkey] })).flatMap(({ tags }) => tagValues(tags, "p")),
  );
  return frequent.flatMap(([key, count]) => (named.has(key) ? [] : [{ subject: key, senderAddress: key, count }]));
}
