import { LRUCache } from "lru-cache";
import { tryStringify } from "../base/json.js";
import type { EventTemplate } from "../nostr/event.js";
import { blameProvider } from "./blame-provider.js";
import { type ActionTemplate, Template } from "./template.js";

/** Compiling a template takes milliseconds, so recent ones are kept, by their JSON. */
const compiled = new LRUCache<string, Template>({
  max: 256,
  maxSize: 1_000_000,
  sizeCalculation: (_, json) => json.length,
});

/**
 * Renders a provider's action into a request, for a customer. A bad input throws a JobError that names its socket, and
 * a fault in the announcement a SetupError that blames the provider.
 */
export function renderAnnounced(
  action: ActionTemplate,
  input: Readonly<Record<string, unknown>>,
  now: number,
): EventTemplate {
  return blameProvider(() => compile(action).render(input, now));
}

function compile(action: ActionTemplate): Template {
  const { template, sockets, meta } = action;
  const json = tryStringify({ template, sockets, meta });
  if (!json) return new Template(action);
  const result = compiled.get(json) ?? new Template(JSON.parse(json));
  compiled.set(json, result);
  return result;
}
