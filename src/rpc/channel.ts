import { createSecureContext } from "node:tls";
import { type ChannelCredentials, type ChannelOptions, Client, credentials, Metadata } from "@grpc/grpc-js";
import { SECOND } from "../base/clock.js";
import { isLoopback } from "../base/settings/formats.js";
import { RpcError } from "./rpc-error.js";

const OPTIONS: ChannelOptions = {
  "grpc.enable_channelz": 0,
  "grpc.service_config_disable_resolution": 1,
  // A connection from the process-wide pool could be the very one that has just failed.
  "grpc.use_local_subchannel_pool": 1,
  "grpc.enable_retries": 0,
  // A batch of offers is bounded by the slots that the node itself asked to fill.
  "grpc.max_receive_message_length": -1,
  // Without pings, a call on a half-open connection would wait for ever.
  "grpc.keepalive_time_ms": 20 * SECOND,
};

/** Where a pool is, and how to be let in. */
export interface PoolEndpoint {
  /** Host and port of each of the pool's processes. */
  addresses: readonly string[];
  /** Absent for plain text. With no `ca`, the system's roots are trusted. A `pinned` one is the pool's own certificate. */
  tls?: { ca?: Buffer; pinned?: boolean; certificate?: Buffer; key?: Buffer };
  token: Uint8Array;
}

/** A node's one connection to its pool. When it fails, the next use opens another, to the next address in turn. */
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
    // A pinned pool is dialled by its IP address, which TLS does not allow as a server's name.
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

  /** Calls that are under way on it go on for as long as they can. */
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
  // The certificate itself is trusted, whoever signed it and whichever names it has.
  const context = createSecureContext({ ca, key, cert: certificate, allowPartialTrustChain: true });
  return credentials.createFromSecureContext(context, { checkServerIdentity: () => undefined });
}
