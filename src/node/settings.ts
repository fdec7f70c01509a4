import { SetupError } from "../base/errors.js";
import { type CommonSettings, commonSettings } from "../base/settings/common.js";
import { type Environment, setting } from "../base/settings/environment.js";
import {
  certificate,
  certificateKey,
  flag,
  host,
  hostAndPort,
  isLoopback,
  secretKey,
  text,
  wholeNumber,
} from "../base/settings/formats.js";
import type { Endpoint } from "../rpc/channel.js";

const PUBLIC_POOL = "playground.openagents.com";

export interface NodeSettings extends CommonSettings {
  pool: "embedded" | Omit<Endpoint, "token">;
  token?: Uint8Array;
  name?: string;
  description?: string;
  version?: string;
  loopsPerSecond: number;
}

export function nodeSettings(env: Environment): NodeSettings {
  return {
    ...commonSettings(env),
    pool: poolOf(env),
    token: setting(env, "NODE_TOKEN", secretKey),
    name: setting(env, "NODE_NAME", text),
    description: setting(env, "NODE_DESCRIPTION", text),
    version: setting(env, "NODE_VERSION", text),
    loopsPerSecond: setting(env, "NODE_TPS", wholeNumber(1, 1000)) ?? 10,
  };
}

function poolOf(env: Environment): NodeSettings["pool"] {
  const name = setting(env, "POOL_ADDRESS", host) ?? PUBLIC_POOL;
  if (name === "embedded") return name;
  const port = setting(env, "POOL_PORT", wholeNumber(1, 65_535)) ?? (isLoopback(name) ? 5021 : 6021);
  const tls = {
    ca: setting(env, "POOL_CA_CRT", certificate),
    certificate: setting(env, "NODE_CRT", certificate),
    key: setting(env, "NODE_KEY", certificateKey),
  };
  if (!tls.certificate !== !tls.key) throw new SetupError("NODE_CRT and NODE_KEY go together. Set both, or neither.");
  const certified = Boolean(tls.ca ?? tls.certificate);
  const secure = setting(env, "POOL_SSL", flag) ?? (certified || !isLoopback(name));
  if (certified && !secure)
    throw new SetupError("POOL_SSL is false, yet a certificate is set. Remove one or the other.");
  return { addresses: [hostAndPort(name, port)], tls: secure ? tls : undefined };
}
