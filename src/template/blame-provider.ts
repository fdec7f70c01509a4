import { SetupError } from "../base/errors.js";

/**
 * Runs work on a provider's announced template or sockets, for a customer. A fault in them is not the customer's to
 * fix, so the SetupError's advice for their author is kept only as the `cause`.
 */
export function blameProvider<T>(work: () => T): T {
  try {
    return work();
  } catch (cause) {
    if (!(cause instanceof SetupError)) throw cause;
    const message = "This action cannot be called: its provider has announced a template or sockets that do not work.";
    throw new SetupError(message, { cause });
  }
}
