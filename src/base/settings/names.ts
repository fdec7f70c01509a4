import { SetupError } from "../errors.js";
import { nearestName } from "../nearest.js";

/** The settings that say where a node works and what it charges. If one is misspelt, its default does harm. */
const CHECKED_SETTINGS = `
  NOSTR_RELAYS PRICE_MSATS POOL_ADDRESS POOL_PORT POOL_SSL POOL_CA_CRT POOL_NOSTR_SECRET_KEY POOL_AUTH_SERVICE
  POOL_GRPC_BINDING_ADDRESS POOL_GRPC_BINDING_PORT POOL_GRPC_SERVER_CRT POOL_GRPC_SERVER_KEY POOL_GRPC_CA_CRT
  POOL_ALLOW_PLAINTEXT POOL_ALLOW_ANY_NODE POOL_EVENTS_WEBHOOK_ENDPOINTS POOL_ADMIN_TOKEN POOL_ADMIN_ADDRESS
  POOL_HTTP_PORT POOL_PROBES_PORT POOL_PROBES_BINDING_ADDRESS POOL_FILES_PORT POOL_FILES_BINDING_ADDRESS POOL_FILES_URL
  POOL_MAX_EVENT_BYTES POOL_CONTEXTVM`
  .trim()
  .split(/\s+/);

const CHECKED_PREFIX = /^(POOL|PRICE|NOSTR)_/;
const CONNECTION_SETTING = /^(NWC(_\w+)?|DATABASE_URL|BLOSSOM_SERVERS|NODE_(TOKEN|CRT|KEY))$/;
const OTHER_SECRET =
  /^(MODEL_API_KEY|POLICY_NWC|CHAIN_OWNER_KEY|(MODEL|POLICY|DRAND|CHAIN_RPC)_URL|(AGENT|OWNER|CUSTOMER|VOTER)_SECRET_KEY)$/;

/** Whether a setting connects a process to a real pool, relay, database or wallet, or sets a real price. */
export function isExternalSetting(name: string): boolean {
  return (
    CONNECTION_SETTING.test(name) || (CHECKED_PREFIX.test(name) && nearestName(name, CHECKED_SETTINGS) !== undefined)
  );
}

/** Whether a setting, in any letter case, is for this package alone. That is true of each one that may hold a secret. */
export function isPrivateSetting(name: string): boolean {
  return isExternalSetting(name.toUpperCase()) || OTHER_SECRET.test(name.toUpperCase());
}

/** Throws a SetupError if a name in `file` is unknown and nearly matches a setting that is not set. */
export function checkSpelling(file: string, names: readonly string[], isSet: (name: string) => boolean): void {
  for (const name of names.filter((name) => CHECKED_PREFIX.test(name) && isSet(name))) {
    const meant = nearestName(name, CHECKED_SETTINGS);
    if (meant && !isSet(meant)) throw new SetupError(`${file}: ${name} is not a setting. Did you mean ${meant}?`);
  }
}
