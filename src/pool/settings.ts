import { resolve } from "node:path";
import { SetupError } from "../base/errors.js";
import { type CommonSettings, commonSettings } from "../base/settings/common.js";
import { type Environment, type Format, setting } from "../base/settings/environment.js";
import { databaseUrl, flag, httpUrl, listOf, secretKey } from "../base/settings/formats.js";
import { relayList } from "../relay-client/settings.js";

/** Where the allow-list is: in a file, or at an HTTP service. */
export type AllowListSource = { path: string } | { url: string };

const allowListSource: Format<AllowListSource> = {
  allowed: `a file's name that ends in .json, or json: and then a path or ${httpUrl.allowed}`,
  secret: true,
  parse(value) {
    const place = value.replace(/^json:\s*/i, "");
    if (!place.includes("://")) return place && /^json:|\.json$/i.test(value) ? { path: resolve(place) } : undefined;
    const url = httpUrl.parse(place);
    return url ? { url } : undefined;
  },
};

export interface PoolSettings extends CommonSettings {
  relays: string[];
  secretKey?: Uint8Array;
  databaseUrl?: string;
  allowList?: AllowListSource;
  webhooks: string[];
  contextVm: boolean;
}

/** Reads a pool's settings, except those of its gRPC port. Throws a SetupError that names a bad one. */
export function poolSettings(env: Environment): PoolSettings {
  const relays = setting(env, "NOSTR_RELAYS", relayList);
  if (!relays) {
    throw new SetupError(
      "NOSTR_RELAYS is not set, so the pool would hear no requests. Set it to one or more relays, as in " +
        "NOSTR_RELAYS=wss://relay.example.com, or try things out on the built-in relay with `npm start`.",
    );
  }
  return {
    ...commonSettings(env),
    relays,
    databaseUrl: setting(env, "DATABASE_URL", databaseUrl),
    allowList: setting(env, "POOL_AUTH_SERVICE", allowListSource),
    webhooks: setting(env, "POOL_EVENTS_WEBHOOK_ENDPOINTS", listOf(httpUrl)) ?? [],
    contextVm: setting(env, "POOL_CONTEXTVM", flag) ?? true,
    secretKey: setting(env, "POOL_NOSTR_SECRET_KEY", secretKey),
  };
}
