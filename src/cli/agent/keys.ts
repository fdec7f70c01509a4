import { existsSync } from "node:fs";
import { join } from "node:path";
import { getPublicKey } from "nostr-tools/pure";
import { loadOrCreateSecret } from "../../base/data-dir.js";
import { SetupError } from "../../base/errors.js";
import { agentSecretKey } from "../../base/settings/agent-key.js";
import { commonSettings } from "../../base/settings/common.js";
import { type Environment, setting } from "../../base/settings/environment.js";
import { publicKey, secretKey } from "../../base/settings/formats.js";

/** The public key of the agent that these settings describe. Throws, and creates no key, if there is none yet. */
export function localAgentKey(env: Environment): string {
  const { dataDir } = commonSettings(env);
  if (setting(env, "AGENT_SECRET_KEY", secretKey) || existsSync(join(dataDir, "agent.key"))) {
    return getPublicKey(agentSecretKey(env));
  }
  throw new SetupError(`No agent has run in ${dataDir}. Start one with \`openagents agent run\`, or set DATA_DIR.`);
}

/** The owner's key: OWNER_SECRET_KEY or, if no owner is named, a key that is made once and kept in DATA_DIR. */
export function ownerSecretKey(env: Environment): Uint8Array {
  const [given, owner] = [setting(env, "OWNER_SECRET_KEY", secretKey), setting(env, "AGENT_OWNER", publicKey)];
  if (owner && (!given || getPublicKey(given) !== owner)) {
    throw new SetupError("To speak as the owner, set OWNER_SECRET_KEY to the secret key of AGENT_OWNER.");
  }
  return given ?? loadOrCreateSecret(commonSettings(env).dataDir, "owner.key");
}

export function ownerPublicKey(env: Environment): string {
  return setting(env, "AGENT_OWNER", publicKey) ?? getPublicKey(ownerSecretKey(env));
}
