import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { isIP, type LookupFunction } from "node:net";
import ipaddr from "ipaddr.js";

/**
 * Thrown when a URL that a stranger named leads to an address that is not public, such as one on a private network.
 * If a runner does not catch it, its message goes to the customer.
 *
 * @example
 * ```ts
 * import { BlockedAddressError, defineRunner, JobError } from "openagents-node";
 *
 * export const status = defineRunner({
 *   name: "status",
 *   sockets: { in: { url: { type: "string", required: true } } },
 *   async run(ctx) {
 *     const response = await ctx.fetch(ctx.input.url).catch((error: unknown) => {
 *       throw error instanceof BlockedAddressError ? new JobError("Name a public address.") : error;
 *     });
 *     return String(response.status);
 *   },
 * });
 * ```
 */
export class BlockedAddressError extends Error {
  override readonly name = "BlockedAddressError";
  readonly code = "ERR_BLOCKED_ADDRESS";

  // The message may reach the stranger, so it does not say what the name resolved to.
  constructor(host: string) {
    super(`${host} is not a public address, and only the operator's own settings may name such a one`);
  }
}

/** Whether an IP address belongs to the open Internet. */
export function isPublicAddress(text: string): boolean {
  if (isIP(text) === 0 || !ipaddr.isValid(text)) return false;
  const address = ipaddr.parse(text);
  if (address.kind() === "ipv4") return address.range() === "unicast";
  // On a network with IPv6 alone, NAT64 is how every IPv4 host is reached.
  if (address.match(ipaddr.parseCIDR("64:ff9b::/96")))
    return isPublicAddress(address.toByteArray().slice(12).join("."));
  // The other forms that wrap an IPv4 address (mapped, compatible, 6to4, Teredo) each fail one of these two tests.
  return address.range() === "unicast" && address.match(ipaddr.parseCIDR("2000::/3"));
}

/** Replaces the parts of an `AddressGuard`, so that a test can stay on loopback. */
export interface AddressGuardOptions {
  /** All the IP addresses of a name. By default, the system's resolver. */
  resolve?: (hostname: string) => Promise<string[]>;
  /** Returns whether an IP address may be dialled. By default, only those of the open Internet may. */
  isPublic?: (address: string) => boolean;
}

/**
 * Protects against server-side request forgery: it keeps a stranger's URL from reaching a private network. A connection
 * needs both `checkHost` before it and `lookup` among its options, because Node skips the look-up for a host that is
 * already an IP address.
 *
 * @example
 * ```ts
 * import { get } from "node:https";
 * import { AddressGuard } from "openagents-node";
 *
 * const guard = new AddressGuard();
 * const url = new URL("https://example.com");
 * guard.checkHost(url.hostname);
 * get(url, { lookup: guard.lookup }, (response) => response.resume());
 * ```
 */
export class AddressGuard {
  readonly #resolve: (hostname: string) => Promise<string[]>;
  readonly #isPublic: (address: string) => boolean;

  constructor({ resolve = resolveBySystem, isPublic = isPublicAddress }: AddressGuardOptions = {}) {
    this.#resolve = resolve;
    this.#isPublic = isPublic;
  }

  /** Throws if a parsed URL's host is an IP address that is not public. */
  checkHost(hostname: string): void {
    const host = hostname.replace(/^\[(.*)\]$/, "$1");
    if (isIP(host) !== 0 && !this.#isPublic(host)) throw new BlockedAddressError(hostname);
  }

  /** A DNS look-up for sockets. They connect to the addresses that it checked, which rules out DNS rebinding. */
  readonly lookup: LookupFunction = (hostname, { all }, callback) => {
    this.#publicAddresses(hostname).then(
      (addresses) => (all ? callback(null, addresses) : callback(null, addresses[0].address, addresses[0].family)),
      (error) => callback(error, []),
    );
  };

  async #publicAddresses(hostname: string): Promise<[LookupAddress, ...LookupAddress[]]> {
    const addresses = await this.#resolve(hostname);
    if (!addresses.every((address) => this.#isPublic(address))) throw new BlockedAddressError(hostname);
    const [first, ...others] = addresses.map((address) => ({ address, family: isIP(address) }));
    if (!first) throw new Error(`${hostname} has no address`);
    return [first, ...others];
  }
}

async function resolveBySystem(hostname: string): Promise<string[]> {
  return (await lookup(hostname, { all: true })).map(({ address }) => address);
}
