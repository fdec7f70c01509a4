import { SetupError } from "../../base/errors.js";
import { certificate, type TlsIdentity, tlsIdentity } from "../../base/settings/certificates.js";
import { type Environment, setting } from "../../base/settings/environment.js";
import { flag, host, isLoopback, text, wholeNumber } from "../../base/settings/formats.js";

/** Where and how the pool listens for nodes. */
export interface PortSettings {
  host: string;
  /** 0 lets the system pick one. */
  port: number;
  /** With `ca`, the pool requires mutual TLS: each node must present a certificate signed by that authority. */
  tls?: TlsIdentity & { ca?: Buffer };
}

/**
 * Reads the `POOL_GRPC_…` settings. Beyond loopback it requires TLS and an allow-list, unless the operator opts out.
 */
export function portSettings(env: Environment): PortSettings {
  const own = tlsIdentity(env, "POOL_GRPC_SERVER_CRT", "POOL_GRPC_SERVER_KEY");
  const ca = setting(env, "POOL_GRPC_CA_CRT", certificate);
  if (ca && !own) {
    throw new SetupError(
      "POOL_GRPC_CA_CRT asks for mutual TLS. Set POOL_GRPC_SERVER_CRT and POOL_GRPC_SERVER_KEY too.",
    );
  }
  const address = setting(env, "POOL_GRPC_BINDING_ADDRESS", host) ?? "127.0.0.1";
  const plaintext = setting(env, "POOL_ALLOW_PLAINTEXT", flag);
  const anyNode = setting(env, "POOL_ALLOW_ANY_NODE", flag);
  const needs = [
    !own && !plaintext && "TLS (set POOL_GRPC_SERVER_CRT and POOL_GRPC_SERVER_KEY, or POOL_ALLOW_PLAINTEXT=true)",
    !setting(env, "POOL_AUTH_SERVICE", text) &&
      !anyNode &&
      "an allow-list (set POOL_AUTH_SERVICE, or POOL_ALLOW_ANY_NODE=true)",
  ].filter(Boolean);
  if (needs.length > 0 && !isLoopback(address)) {
    throw new SetupError(
      `POOL_GRPC_BINDING_ADDRESS is ${address}, which other machines can reach. A node that joins sees decrypted ` +
        `jobs and answers under the pool's key, so the pool needs ${needs.join(" and ")}.`,
    );
  }
  return {
    host: address,
    port: setting(env, "POOL_GRPC_BINDING_PORT", wholeNumber(0, 65_535)) ?? 5021,
    tls: own && { ...own, ca },
  };
}
