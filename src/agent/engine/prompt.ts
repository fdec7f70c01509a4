import { isRecord } from "../../base/json.js";
import { sanitizeForPrompt, wrapUntrusted } from "../../base/prompt-fence.js";
import { personLabel } from "../nostr/profile-names.js";
import type { HistoryEntry } from "../store/room-history.js";

/** What a model answers in order to do nothing. */
export const SKIP = "[SKIP]";

const MAX_ENTRIES = 20;
const MAX_CHARACTERS = 16_000;
/** The most characters of one history entry that a prompt holds. */
export const MAX_LINE = 4000;

/** Whether a model's trimmed answer means that it does nothing. */
export function isSkip(text: string): boolean {
  return text === "" || text.toUpperCase().startsWith(SKIP);
}

/** Renders the latest entries of a room's history for a prompt, as many as fit. */
export function transcriptOf(entries: readonly HistoryEntry[], owner: string | undefined): string {
  const lines: string[] = [];
  let remaining = MAX_CHARACTERS;
  for (const entry of entries.slice(-MAX_ENTRIES).reverse()) {
    const line = render(entry, owner);
    remaining -= line.length;
    if (remaining < 0) break;
    lines.unshift(line);
  }
  return lines.join("\n");
}

/** Lists the whole keys of the people in a transcript, which a model needs as the arguments of actions. */
export function keysOf(entries: readonly HistoryEntry[]): string {
  const keys = new Set(entries.slice(-MAX_ENTRIES).flatMap(({ sender }) => sender ?? []));
  return keys.size > 0 ? `The whole keys of those who wrote: ${[...keys].join(", ")}\n\n` : "";
}

/** The text of a chat message. Any other entry has none. */
export function chatTextOf({ type, args }: HistoryEntry): string | undefined {
  return type === "chat" && isRecord(args) && typeof args.text === "string" ? args.text : undefined;
}

function render(entry: HistoryEntry, owner: string | undefined): string {
  const { sender, type, args } = entry;
  const chatText = chatTextOf(entry);
  const text = sanitizeForPrompt(chatText ?? JSON.stringify(args) ?? "", MAX_LINE);
  // An action's result may come from a stranger, so it is marked as untrusted just as a message is.
  if (chatText === undefined) return `[you did ${sanitizeForPrompt(type, 64)}]: ${wrapUntrusted(text, "action")}`;
  if (sender === undefined) return `[you]: ${text}`;
  return sender === owner
    ? `[your owner]: ${text}`
    : `[${personLabel(sender, entry.senderName)}]: ${wrapUntrusted(text)}`;
}
