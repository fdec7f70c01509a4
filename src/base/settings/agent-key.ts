import { loadOrCreateSecret } from "../data-dir.js";
import { commonSettings } from "./common.js";
import { type Environment, setting } from "./environment.js";
import { secretKey } from "./formats.js";

/** An agent's secret key: AGENT_SECRET_KEY, or else a key that is created on first use and kept in DATA_DIR. */
export function agentSecretKey(env: Environment): Uint8Array {
  return setting(env, "AGENT_SECRET_KEY", secretKey) ?? loadOrCreateSecret(commonSettings(env).dataDir, "agent.key");
}
