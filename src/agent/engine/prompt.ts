import { isRecord } from "../../base/json.js";
import { sanitizeForPrompt, wrapUntrusted } from "../../base/prompt-fence.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { HistoryEntry } from "../store/room-history.js";

const MAX_LINES = 20;
const MAX_CHARACTERS = 16_000;
export const MAX_LINE = 4000;

/** The end of one room's history, for a prompt. */
export function transcriptOf(lines: readonly HistoryEntry[], runtime: AgentRuntime): string {
  const kept: string[] = [];
  let room = MAX_CHARACTERS;
  for (const line of lines.slice(-MAX_LINES).reverse()) {
    const text = render(line, runtime);
    room -= text.length;
    if (room < 0) break;
    kept.unshift(text);
  }
  return kept.join("\n");
}

export function chatTextOf({ type, args }: HistoryEntry): string | undefined {
  return type === "chat" && isRecord(args) && typeof args.text === "string" ? args.text : undefined;
}

function render(line: HistoryEntry, { settings }: AgentRuntime): string {
  const { sender, type, args } = line;
  const said = chatTextOf(line);
  const text = sanitizeForPrompt(said ?? JSON.stringify(args) ?? "", MAX_LINE);
  // An action's result is as much a stranger's text as a message is.
  if (said === undefined) return `[you did ${sanitizeForPrompt(type, 64)}]: ${wrapUntrusted(text, "action")}`;
  if (sender === undefined) return `[you]: ${text}`;
  return sender === settings.owner ? `[your owner]: ${text}` : `[${sender}]: ${wrapUntrusted(text)}`;
}
