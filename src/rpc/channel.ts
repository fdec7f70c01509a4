import { createSecureContext } from "node:tls";
import { type ChannelCredentials, type ChannelOptions, Client, credentials, Metadata } from "@grpc/grpc-js";
import { SECOND } from "../base/clock.js";
import { isLoopback } from "../base/settings/formats.js";
import { RpcError } from "./rpc-error.js";

/**
 * The HTTP/2 flow-control window, in both directions. Its default of 64 KiB holds only two large jobs. A much larger one
 * would make a ping on a slow link wait behind more data than its time-out allows.
 */
export const WINDOW_BYTES = 256 * 1024;

const OPTIONS: ChannelOptions = {
  "grpc.enable_channelz": 0,
  "grpc.service_config_disable_resolution": 1,
  // Otherwise a new client could reuse the connection that has just failed, from grpc-js's process-wide pool.
  "grpc.use_local_subchannel_pool": 1,
  "grpc.enable_retries": 0,
  "grpc-node.flow_control_window": WINDOW_BYTES,
  // No limit is needed: a batch of offers is bounded by the number of free slots that the node reported.
  "grpc.max_receive_message_length": -1,
  // Without pings, a call on a half-open connection would wait for ever.
  "grpc.keepalive_time_ms": 20 * SECOND,
};

/** A pool's addresses, and the credentials to connect with. */
export interface PoolEndpoint {
  /** Host and port of each of the pool's processes. */
  addresses: readonly string[];
  /**
   * Absent for a plain-text connection. Without `ca`, the system's root certificates are trusted. With `pinned`, `ca`
   * is the pool's own certificate.
   */
  tls?: { ca?: Buffer; pinned?: boolean; certificate?: Buffer; key?: Buffer };
  token: Uint8Array;
}

/** A node's gRPC connection to its pool. After a failure, the next use connects to the next address in the list. */
export class PoolChannel {
  readonly #addresses: readonly string[];
  readonly #credentials: ChannelCredentials;
  readonly #options: ChannelOptions;
  readonly #authorization: string;
  #client?: Client;
  #nextAddress = 0;
  #closed = false;

  constructor({ addresses, tls, token }: PoolEndpoint) {
    this.#addresses = addresses;
    this.#credentials = tls ? tlsCredentials(tls) : credentials.createInsecure();
    // A pool with a pinned certificate is dialled by IP address, which TLS does not allow as a server name.
    this.#options = tls?.pinned ? { ...OPTIONS, "grpc.ssl_target_name_override": "localhost" } : OPTIONS;
    this.#authorization = Buffer.from(token).toString("hex");
  }

  client(): Client {
    if (this.#closed) throw new RpcError("UNAVAILABLE", "The node has left its pool.");
    this.#client ??= this.#open(this.#addresses[this.#nextAddress++ % this.#addresses.length] ?? "");
    return this.#client;
  }

  metadata(entries: Readonly<Record<string, string>> = {}): Metadata {
    const metadata = new Metadata();
    for (const [name, value] of Object.entries(entries)) metadata.set(name, value);
    metadata.set("authorization", this.#authorization);
    return metadata;
  }

  /** Drops a failed connection, so that the next call opens a new one. Calls in progress on it are not cancelled. */
  abandon(client: Client): void {
    if (client !== this.#client) return;
    this.#client = undefined;
    client.close();
  }

  close(): void {
    this.#closed = true;
    this.#client?.close();
  }

  #open(address: string): Client {
    // grpc-js would send even a loopback address, and the token with it, to the machine's HTTP proxy.
    const local = isLoopback(address.replace(/^\[|\]?:\d+$/g, ""));
    return new Client(`dns:${address}`, this.#credentials, {
      ...this.#options,
      "grpc.enable_http_proxy": local ? 0 : 1,
    });
  }
}

function tlsCredentials({ ca, pinned, key, certificate }: NonNullable<PoolEndpoint["tls"]>): ChannelCredentials {
  if (!pinned) return credentials.createSsl(ca, key, certificate);
  // Trust exactly this certificate, whoever signed it and whichever host names it lists.
  const context = createSecureContext({ ca, key, cert: certificate, allowPartialTrustChain: true });
  return credentials.createFromSecureContext(context, { checkServerIdentity: () => undefined });
}
