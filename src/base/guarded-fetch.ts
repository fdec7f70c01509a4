import type { Dispatcher } from "undici";
import { type AddressGuard, BlockedAddressError } from "./address-guard.js";

/** Thrown for a URL that is malformed, or is not `http` or `https`. Its message is safe to show to a customer. */
export class UnsupportedUrlError extends TypeError {}

/** `fetch` for URLs that a stranger named. It rejects with a BlockedAddressError where the guard refuses. */
export function guardedFetch(guard: AddressGuard): typeof fetch {
  let agent: Promise<Dispatcher> | undefined;
  return async (input, init) => {
    // Only the first URL needs this: fetch follows no redirect to another scheme.
    const protocol = URL.parse(input instanceof Request ? input.url : String(input))?.protocol;
    if (!protocol) throw new UnsupportedUrlError("The address is not a valid URL, such as https://example.com/page");
    if (protocol !== "http:" && protocol !== "https:") {
      throw new UnsupportedUrlError(`Only http and https URLs are fetched, and this one starts with ${protocol}`);
    }
    agent ??= guardedAgent(guard);
    // Node's fetch has its own copy of undici, which accepts the installed copy's dispatchers too.
    const options: object = { ...init, dispatcher: await agent };
    return fetch(input, options).catch((error: Error) => {
      throw error?.cause instanceof BlockedAddressError ? error.cause : error;
    });
  };
}

/** Makes the agent that checks every connection, redirects included. undici loads on first use, to keep imports quick. */
async function guardedAgent(guard: AddressGuard): Promise<Dispatcher> {
  const { Agent, buildConnector } = await import("undici");
  const connect = buildConnector({ lookup: guard.lookup });
  return new Agent({
    connect(target, callback) {
      try {
        guard.checkHost(target.hostname);
      } catch (error) {
        return callback(error as Error, null);
      }
      connect(target, callback);
    },
  });
}
