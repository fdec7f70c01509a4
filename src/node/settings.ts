import { DAY, SECOND } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { TIMING } from "../base/limits.js";
import { certificate, tlsIdentity } from "../base/settings/certificates.js";
import { type CommonSettings, commonSettings } from "../base/settings/common.js";
import { type Environment, type Format, setting } from "../base/settings/environment.js";
import {
  anyWholeNumber,
  flag,
  host,
  hostAndPort,
  isLoopback,
  listOf,
  secretKey,
  secretText,
  text,
  wholeNumber,
} from "../base/settings/formats.js";
import { memoryDirOf } from "./context/files/memory-dir.js";
import type { ConnectionSettings } from "./pool/connection.js";

const PUBLIC_POOL = "playground.openagents.com";

const portNumber = wholeNumber(1, 65_535);

const hostWithPort: Format<{ name: string; port?: number }> = {
  allowed: "a host or host:port, with no scheme (or the one word embedded)",
  parse(value) {
    const [, bare = value, digits] = /^(\[.*\]|[^:]*):(\d+)$/.exec(value) ?? [];
    const name = host.parse(bare);
    const port = digits === undefined ? undefined : portNumber.parse(digits);
    return name && (port || digits === undefined) ? { name, port } : undefined;
  },
};

export interface NodeSettings extends CommonSettings, ConnectionSettings {
  name?: string;
  description?: string;
  version?: string;
  loopsPerSecond: number;
  /** How many milliseconds running jobs get to finish when the node stops. */
  drain: number;
  /** The wallet's Nostr Wallet Connect URL, which includes its secret. */
  nwc?: string;
  /** In millisats, for runners that set no price. */
  price: number;
  /** Whether the node pays refunds without its operator. */
  autoRefund: boolean;
  /** Whether the pool is told the messages of the errors that runners throw. */
  shareErrors: boolean;
  /** A folder in memory, for the files that an encrypted job needs in clear. */
  memoryDir?: string;
}

/** Reads a node's settings. Throws a SetupError that names an invalid one. */
export function nodeSettings(env: Environment): NodeSettings {
  const pool = poolSetting(env);
  return {
    ...commonSettings(env),
    pool,
    token: setting(env, "NODE_TOKEN", secretKey),
    name: setting(env, "NODE_NAME", text),
    description: setting(env, "NODE_DESCRIPTION", text),
    version: setting(env, "NODE_VERSION", text),
    loopsPerSecond: setting(env, "NODE_TPS", wholeNumber(1, 1000)) ?? 10,
    drain: (setting(env, "NODE_DRAIN_SECONDS", wholeNumber(0, DAY / SECOND)) ?? TIMING.grace / SECOND) * SECOND,
    stuckAfter: (setting(env, "NODE_STUCK_SECONDS", wholeNumber(45, DAY / SECOND)) ?? TIMING.run / SECOND) * SECOND,
    nwc: setting(env, "NWC", secretText),
    price: setting(env, "PRICE_MSATS", anyWholeNumber) ?? 0,
    autoRefund: setting(env, "AUTO_REFUND", flag) ?? true,
    shareErrors: setting(env, "NODE_SHARE_ERRORS", flag) ?? pool === "embedded",
    memoryDir: memoryDirOf(env),
  };
}

/**
 * Reads the pool's addresses and TLS settings. TLS is on by default, unless all addresses are loopback and no
 * certificate is set.
 */
export function poolSetting(env: Environment, variable = "POOL_ADDRESS"): NodeSettings["pool"] {
  const hosts = setting(env, variable, listOf(hostWithPort)) ?? [{ name: PUBLIC_POOL }];
  if (hosts.some(({ name }) => name === "embedded")) {
    if (hosts.length === 1) return "embedded";
    throw new SetupError(`${variable} lists embedded beside other addresses. Give embedded alone, or only addresses.`);
  }
  const commonPort = setting(env, "POOL_PORT", portNumber);
  const addresses = hosts.map(({ name, port }) =>
    hostAndPort(name, port ?? commonPort ?? (isLoopback(name) ? 5021 : 6021)),
  );
  const tls = { ca: setting(env, "POOL_CA_CRT", certificate), ...tlsIdentity(env, "NODE_CRT", "NODE_KEY") };
  const certified = Boolean(tls.ca ?? tls.certificate);
  const secure = setting(env, "POOL_SSL", flag) ?? (certified || !hosts.every(({ name }) => isLoopback(name)));
  if (certified && !secure) {
    throw new SetupError("POOL_SSL is false, yet a certificate is set. Remove one or the other.");
  }
  return { addresses, tls: secure ? tls : undefined };
}
