import { SetupError } from "../base/errors.js";
import type { EventTemplate } from "../nostr/event.js";
import { type ActionTemplate, Template } from "./template.js";

/**
 * Renders a provider's action into a request, for a customer. A bad input throws a JobError that names its socket. A
 * fault in the announcement is not the customer's to fix, so the advice for its author is kept only as the `cause`.
 */
export function renderAnnounced(
  action: ActionTemplate,
  input: Readonly<Record<string, unknown>>,
  now: number,
): EventTemplate {
  return announcedTemplate(action).render(input, now);
}

/** Compiles a provider's action, for a caller that renders it many times. */
export function announcedTemplate(action: ActionTemplate): Template {
  try {
    return new Template(action);
  } catch (cause) {
    if (!(cause instanceof SetupError)) throw cause;
    const message = "This action cannot be called: its provider has announced a template or sockets that do not work.";
    throw new SetupError(message, { cause });
  }
}
