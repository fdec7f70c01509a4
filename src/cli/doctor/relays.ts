import { systemClock } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { type Fields, fieldsOf } from "../../base/json.js";
import { LIMITS } from "../../base/limits.js";
import { silentLogger } from "../../base/logger.js";
import { type Environment, setting } from "../../base/settings/environment.js";
import { FIRST_REQUEST } from "../../nip90/kinds.js";
import { dialTrusted } from "../../relay-client/dial.js";
import { RelayLink } from "../../relay-client/relay-link.js";
import { relayList } from "../../relay-client/settings.js";
import { type CheckResult, type ClockOffsets, fail, ok, warn, withCheckTimeout } from "./check-result.js";

/**
 * A result may include a copy of its request up to this size, so a relay with a lower limit refuses ordinary results.
 */
const ORDINARY_EVENT = 64 * 1024;

export async function checkRelays(env: Environment, offsets: ClockOffsets): Promise<CheckResult[]> {
  const urls = setting(env, "NOSTR_RELAYS", relayList);
  if (!urls) return [ok("NOSTR_RELAYS is not set. Only a pool needs it.")];
  return (await Promise.all(urls.map((url) => checkRelay(url, offsets)))).flat();
}

/**
 * Checks one relay by reading from it. Nothing is published, so what the relay would do with our events is known only
 * from the limits that it states (NIP-11).
 */
async function checkRelay(url: string, offsets: ClockOffsets): Promise<CheckResult[]> {
  const link = new RelayLink(url, { dial: dialTrusted, clock: systemClock, log: silentLogger });
  const limitation = withCheckTimeout((signal) => limitationOf(url, offsets, signal)).catch(() => undefined);
  try {
    await withCheckTimeout((signal) => link.query({ kinds: [FIRST_REQUEST], limit: 1 }, signal));
  } catch (error) {
    if (!link.connected || (await limitation)?.auth_required !== true)
      return [fail(`${url} cannot be read (${messageOf(error)}). Check the address, or take it out of NOSTR_RELAYS.`)];
  } finally {
    link.close();
  }
  const limits = await limitation;
  return limits ? checkLimits(url, limits) : [ok(`${url} answers. It does not state its limits (NIP-11).`)];
}

/** Fetches the `limitation` object of the relay's NIP-11 document, and notes the relay's clock offset. */
async function limitationOf(url: string, offsets: ClockOffsets, signal: AbortSignal): Promise<Fields> {
  const response = await fetch(url.replace(/^ws/, "http"), {
    headers: { accept: "application/nostr+json" },
    // The operator chose this address, but not wherever it might redirect to.
    redirect: "manual",
    signal,
  });
  const date = Date.parse(response.headers.get("date") ?? "");
  // A cached response, which has an Age header, carries an old date.
  if (date && !response.headers.has("age")) offsets.set(url, date - systemClock.now());
  return fieldsOf(fieldsOf(await response.json()).limitation);
}

function checkLimits(url: string, limits: Fields): CheckResult[] {
  const sizes = [limits.max_message_length, limits.max_content_length].filter((size) => typeof size === "number");
  const size = Math.min(...sizes.filter((size) => size > 0));
  const allow = "Have its operator allow the pool's key, or use another relay.";
  return [
    ok(`${url} answers.${describeSize(limits.max_message_length)}`),
    size < ORDINARY_EVENT && warn(`${url} will refuse results near ${size} bytes. Add a relay that takes more.`),
    Number(limits.min_pow_difficulty) > 0 &&
      fail(`${url} demands proof of work, which a pool does not do. Use another relay.`),
    limits.payment_required === true && warn(`${url} demands payment. Pay for the pool's key, or use another relay.`),
    limits.restricted_writes === true && warn(`${url} restricts who may write. ${allow}`),
    limits.auth_required === true && warn(`${url} demands a login (NIP-42), which the pool gives. ${allow}`),
  ].filter((result) => result !== false);
}

/** NIP-11 has no field for the size of a whole event, which strfry, for one, limits to half that of a message. */
function describeSize(limit: unknown): string {
  if (typeof limit !== "number" || limit <= 0 || limit >= LIMITS.resultBytes) return "";
  return ` It takes up to ${limit} bytes in a message, and may have a lower limit for events.`;
}
