import { PLAIN_TEXT } from "../files/link.js";
import type { RemoteFile } from "../files/remote-file.js";
import {
  fitsEvent,
  hashedLink,
  parseServerList,
  RELAY_TAG_BYTES,
  SERVER_LIST,
  type UploadTargets,
} from "../nip90/files.js";
import type { RequestDraft } from "../nip90/request-event.js";
import type { Tag } from "../nostr/event.js";
import type { RelaySet } from "../relay-client/relay-set.js";
import type { Attachments } from "./attachments.js";
import { SLOW_RELAY_GRACE } from "./relay-wait.js";

/** Puts one request's files on its provider's servers. The client does that itself, and a node through its pool. */
export interface Uploader<Targets extends Pick<UploadTargets, "restoresTexts">> {
  /** Whether the request is encrypted. */
  encrypted: boolean;
  /** Finds out where the provider takes uploads. It is called only if there may be something to upload. */
  targets(): Promise<Targets>;
  /** Uploads a file, and returns its link. `as` is set if the file stands for a text. */
  put(file: Blob | RemoteFile, targets: Targets, as?: string): Promise<string>;
}

/** Reads from the relays where a provider takes uploads. */
export async function findUploadTargets(
  relays: RelaySet,
  provider: string,
  options: { urls?: string[]; signal?: AbortSignal },
): Promise<UploadTargets> {
  const filter = { kinds: [SERVER_LIST], authors: [provider] };
  const { events } = await relays.query(filter, { ...options, grace: SLOW_RELAY_GRACE });
  return parseServerList(events[0]?.tags ?? []);
}

/** Uploads the attachments, and the texts that a relay would refuse. Returns the draft with links in their places. */
export async function uploadInputs<Targets extends Pick<UploadTargets, "restoresTexts">>(
  draft: RequestDraft,
  { files }: Attachments,
  uploader: Uploader<Targets>,
): Promise<RequestDraft> {
  const { encrypted } = uploader;
  if (files.size === 0 && !nextText(draft.tags, encrypted)) return draft;
  const targets = await uploader.targets();
  const links = new Map<string, string>();
  for (const [placeholder, file] of files) {
    links.set(
      placeholder,
      await uploader.put(typeof file === "string" ? await (await fetch(file)).blob() : file, targets),
    );
  }
  const { tags } = withReplacements(draft, links);
  // A provider that does not restore texts would take a link for the text itself, so it gets the text.
  const done = new Set<string>();
  for (let next = nextText(tags, encrypted); next && targets.restoresTexts; next = nextText(tags, encrypted, done)) {
    const { tag, at } = next;
    const text = new Blob([tag[at] ?? ""], { type: PLAIN_TEXT });
    const link = await uploader.put(text, targets, tag[0] === "i" ? tag[2] || "text" : "param");
    done.add(link);
    tag[at] = link;
    if (tag[0] === "i") tag[2] = "url";
  }
  return { ...draft, tags };
}

/** Returns a copy of a draft in whose tags each key of the map is replaced by its value. */
export function withReplacements(draft: RequestDraft, replacements: ReadonlyMap<string, string>): RequestDraft {
  const pairs = [...replacements];
  const replace = (value: string): string => pairs.reduce((text, [from, to]) => text.replaceAll(from, () => to), value);
  return { ...draft, tags: draft.tags.map((tag) => tag.map(replace)) };
}

/** Finds the next text to upload: one that is too long for its tag or, if the whole event is too large, the longest. */
function nextText(tags: Tag[], encrypted: boolean, done = new Set<string>()): { tag: Tag; at: number } | undefined {
  const texts = tags.flatMap((tag) => {
    const places = tag[0] === "i" ? [1] : tag[0] === "param" ? [...tag.keys()].slice(2) : [];
    return places.map((at) => ({ tag, at, text: tag[at] ?? "" })).filter(({ text }) => !done.has(text));
  });
  const isLong = (text: string): boolean =>
    text.length * 3 > RELAY_TAG_BYTES && new Blob([text]).size > RELAY_TAG_BYTES;
  // A param that looks like an uploaded text is uploaded too, so that the runner gets it as it was written.
  const refused = texts.find(({ tag, text }) =>
    tag[0] === "i" ? !encrypted && isLong(text) : hashedLink(text)?.as === "param",
  );
  if (refused || fitsEvent(JSON.stringify(tags), encrypted)) return refused;
  return texts.filter(({ text }) => isLong(text)).sort((a, b) => b.text.length - a.text.length)[0];
}
