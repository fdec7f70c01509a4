import { categorizeReason } from "../relay-client/reasons.js";
import { NoRelayError } from "../relay-client/relay-set.js";
import { CallError } from "./call-error.js";

/** Rethrows the failure to publish a request as a CallError that has each relay's reason, and says what to do. */
export function throwAsRefusal(cause: unknown): never {
  if (!(cause instanceof NoRelayError)) throw cause;
  const reasons = cause.failures.map(({ url, reason }) => `${url}: ${reason}.`);
  const advice = new Set(cause.failures.map(({ reason }) => adviceFor(reason)));
  throw new CallError("unreachable", ["No relay took the request.", ...reasons, ...advice].join(" "), { cause });
}

function adviceFor(reason: string): string {
  const category = categorizeReason(reason);
  if (category === "too-large") return "Send a smaller input, or use a relay that takes larger events.";
  if (category === "rate-limited") return "Wait a few minutes, or add another of the provider's relays.";
  if (category === "auth-required" || /^(restricted|blocked|payment-required):/.test(reason)) {
    return "Sign with a key that the relay admits, or use another of the provider's relays.";
  }
  if (/^invalid:.*(creat|expir|future|old|time)/i.test(reason)) return "Check this computer's clock.";
  if (category === "final") return "Use another of the provider's relays.";
  return "Check the address and the connection, and try again.";
}
