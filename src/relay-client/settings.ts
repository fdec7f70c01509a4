import type { Format } from "../base/settings/environment.js";
import { listOf } from "../base/settings/formats.js";
import { relayUrl } from "./url.js";

/** The format of a setting that lists relays, such as NOSTR_RELAYS. */
export const relayList: Format<string[]> = listOf({ allowed: "a ws:// or wss:// address", parse: relayUrl });
