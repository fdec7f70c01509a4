import type { EventTemplate } from "../nostr/event.js";
import { blameProvider } from "./blame-provider.js";
import { type ActionTemplate, Template } from "./template.js";

/** A provider's action, compiled for a customer. */
export type AnnouncedTemplate = Pick<Template, "render">;

/**
 * Renders a provider's action into a request, for a customer. A bad input throws a JobError that names its socket, and
 * a fault in the announcement a SetupError that blames the provider.
 */
export function renderAnnounced(
  action: ActionTemplate,
  input: Readonly<Record<string, unknown>>,
  now: number,
): EventTemplate {
  return announcedTemplate(action).render(input, now);
}

/** Compiles a provider's action, for a caller that renders it many times. */
export function announcedTemplate(action: ActionTemplate): AnnouncedTemplate {
  const template = blameProvider(() => new Template(action));
  return { render: (input, now) => blameProvider(() => template.render(input, now)) };
}
