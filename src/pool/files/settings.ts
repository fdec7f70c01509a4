import { SetupError } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import { type Environment, type Format, setting } from "../../base/settings/environment.js";
import { host, httpUrl, isLoopback, listOf, wholeNumber } from "../../base/settings/formats.js";
import { RELAY_EVENT_BYTES } from "../../nip90/files.js";

/** Blossom's endpoints are at the root of a domain, so a path can only be a mistake. */
const serverUrl: Format<string> = {
  allowed: "an http:// or https:// URL with no path, as in https://files.example.com",
  parse(value) {
    const url = httpUrl.parse(value);
    return url && url === `${new URL(url).origin}/` ? new URL(url).origin : undefined;
  },
};

export interface FileSettings {
  /** Outside Blossom servers, in the order in which they are tried. */
  servers: string[];
  /** Where the pool's own server listens, and its public URL if that is not the same address. */
  own?: { host: string; port: number; url?: string };
  maxEventBytes: number;
}

/** Reads where a pool keeps files. Throws a SetupError that names a bad setting. */
export function fileSettings(env: Environment): FileSettings {
  const port = setting(env, "POOL_FILES_PORT", wholeNumber(0, 65_535));
  const address = setting(env, "POOL_FILES_BINDING_ADDRESS", host);
  const url = setting(env, "POOL_FILES_URL", serverUrl);
  if (port === undefined && (url || address)) {
    throw new SetupError(
      `${url ? "POOL_FILES_URL" : "POOL_FILES_BINDING_ADDRESS"} is set, so set POOL_FILES_PORT too.`,
    );
  }
  if (address && !isLoopback(address) && !url) {
    throw new SetupError("Set POOL_FILES_URL to the address at which customers reach POOL_FILES_PORT.");
  }
  const eventBytes = wholeNumber(RELAY_EVENT_BYTES, LIMITS.resultBytes);
  return {
    servers: setting(env, "BLOSSOM_SERVERS", listOf(serverUrl)) ?? [],
    own: port === undefined ? undefined : { host: address ?? "127.0.0.1", port, url },
    maxEventBytes: setting(env, "POOL_MAX_EVENT_BYTES", eventBytes) ?? RELAY_EVENT_BYTES,
  };
}
