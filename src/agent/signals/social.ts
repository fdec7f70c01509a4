import { tagValues } from "../../nostr/event.js";
import type { AgentRuntime } from "../agent-runtime.js";
import { FOLLOWS, LABEL } from "../core/kinds.js";
import type { SignalFields, SignalGroup } from "../core/signal.js";
import { attestSender, followSender, messageSender } from "./responses.js";

const MIN_CONTACTS = 3;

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
      read: ({ pubkey, tags }, runtime) =>
        tagValues(tags, "p").includes(runtime.pubkey) && { subject: pubkey, messagePreview: "", event: undefined },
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
      scan: (runtime) => frequentContacts("exchange:", FOLLOWS, runtime),
      decisions: { FOLLOW: followSender },
    },
    {
      type: "attestation_opportunity",
      task: "A provider has done several jobs for you. Decide whether to vouch for it, with your message as the reason.",
      scan: (runtime) => frequentContacts("result:", LABEL, runtime),
      decisions: { ATTEST: attestSender },
    },
  ],
};

/** The keys that are often noted under the prefix, and that no event of the agent's of this kind names yet. */
async function frequentContacts(
  prefix: string,
  kind: number,
  { store, network, pubkey }: AgentRuntime,
): Promise<SignalFields[]> {
  const counts = new Map<string, number>();
  for (const key of await store.values.under<string>(prefix)) counts.set(key, (counts.get(key) ?? 0) + 1);
  const often = [...counts].filter(([, count]) => count >= MIN_CONTACTS);
  if (often.length === 0) return [];
  const named = new Set(
    (await network.query({ kinds: [kind], authors: [pubkey] })).flatMap(({ tags }) => tagValues(tags, "p")),
  );
  return often.flatMap(([key, count]) => (named.has(key) ? [] : [{ subject: key, senderAddress: key, count }]));
}
