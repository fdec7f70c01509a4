import { SetupError } from "../base/errors.js";
import { agentSecretKey } from "../base/settings/agent-key.js";
import { type Environment, readEnvironment, setting } from "../base/settings/environment.js";
import { httpUrl, listOf, publicKey, secretText, wholeNumber } from "../base/settings/formats.js";
import { type NwcConnection, parseNwc } from "../wallet/nwc-url.js";
import { majorityOf } from "./mandate.js";

const DEFAULT_PORT = 5068;

export interface Electorate {
  voters: string[];
  quorum: number;
}

/** Reads POLICY_VOTERS and POLICY_QUORUM. */
export function electorateOf(env: Environment): Electorate {
  const voters = setting(env, "POLICY_VOTERS", listOf(publicKey))?.sort();
  if (!voters) throw new SetupError("POLICY_VOTERS is not set. Set it to the public keys that may approve spending.");
  return { voters, quorum: setting(env, "POLICY_QUORUM", wholeNumber(1, voters.length)) ?? majorityOf(voters) };
}

export function policySettings(env: Environment): Electorate & { nwc: NwcConnection; port: number } {
  const nwc = setting(env, "POLICY_NWC", secretText);
  if (!nwc) throw new SetupError("POLICY_NWC is not set. Set it to the wallet's Nostr Wallet Connect URL.");
  const port = setting(env, "POLICY_PORT", wholeNumber(0, 65_535)) ?? DEFAULT_PORT;
  return { ...electorateOf(env), nwc: parseNwc(nwc, "POLICY_NWC"), port };
}

/**
 * Returns the policy's URL for an agent. Throws if the agent's settings hold the wallet's secret or a voter's key,
 * since either would let it bypass the policy.
 */
export function policyUrlOf(env: Environment): string {
  refuseOwnersSecrets(env);
  return policyAddress(env);
}

/** An agent's session key on a chain, in hex: the given one, or else the agent's own. Throws as `policyUrlOf` does. */
export function sessionKeyOf(given: string | undefined, env = readEnvironment()): string {
  refuseOwnersSecrets(env);
  return given ?? Buffer.from(agentSecretKey(env)).toString("hex");
}

function refuseOwnersSecrets(env: Environment): void {
  const held = ["POLICY_NWC", "VOTER_SECRET_KEY", "CHAIN_OWNER_KEY"].find((name) => env[name]?.trim());
  if (held) throw new SetupError(`An agent must not hold ${held}. Take it out of the agent's environment and .env.`);
}

export function policyAddress(env: Environment): string {
  return setting(env, "POLICY_URL", httpUrl) ?? `http://127.0.0.1:${DEFAULT_PORT}`;
}
