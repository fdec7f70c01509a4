import { SetupError } from "../base/errors.js";
import { type CommonSettings, commonSettings } from "../base/settings/common.js";
import { type Environment, type Format, setting } from "../base/settings/environment.js";
import { host, listOf, secretKey, wholeNumber } from "../base/settings/formats.js";
import { relayUrl } from "../relay-client/url.js";

export const relayList: Format<string[]> = listOf({ allowed: "a ws:// or wss:// address", parse: relayUrl });

export interface PoolSettings extends CommonSettings {
  relays: string[];
  host: string;
  /** 0 lets the system pick one. */
  port: number;
  secretKey?: Uint8Array;
}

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
    host: setting(env, "POOL_GRPC_BINDING_ADDRESS", host) ?? "127.0.0.1",
    port: setting(env, "POOL_GRPC_BINDING_PORT", wholeNumber(0, 65_535)) ?? 5021,
    secretKey: setting(env, "POOL_NOSTR_SECRET_KEY", secretKey),
  };
}
