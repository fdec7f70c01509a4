import { SetupError } from "../base/errors.js";
import { type Environment, setting } from "../base/settings/environment.js";
import { host, wholeNumber } from "../base/settings/formats.js";

export interface HttpPort {
  host: string;
  /** 0 lets the system pick one. */
  port: number;
  /** The name of the port's setting, for error messages. */
  name: string;
}

export interface DashboardSettings {
  /** The port that serves both the page and the probes. It is always on loopback. */
  page?: HttpPort;
  /** A port that serves only the probes, and so may listen beyond loopback. */
  probes?: HttpPort;
}

export function dashboardSettings(env: Environment): DashboardSettings {
  const page = setting(env, "POOL_HTTP_PORT", wholeNumber(0, 65_535));
  const probes = setting(env, "POOL_PROBES_PORT", wholeNumber(0, 65_535));
  const address = setting(env, "POOL_PROBES_BINDING_ADDRESS", host);
  if (address && probes === undefined) {
    throw new SetupError("POOL_PROBES_BINDING_ADDRESS needs POOL_PROBES_PORT. POOL_HTTP_PORT stays on loopback.");
  }
  return {
    page: page === undefined ? undefined : { host: "127.0.0.1", port: page, name: "POOL_HTTP_PORT" },
    probes: probes === undefined ? undefined : { host: address ?? "127.0.0.1", port: probes, name: "POOL_PROBES_PORT" },
  };
}
