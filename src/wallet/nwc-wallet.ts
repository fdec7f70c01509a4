import { hash } from "node:crypto";
import type { Cancel, Clock } from "../base/clock.js";
import type { Fields } from "../base/json.js";
import type { ConnectionOptions } from "../relay-client/relay-connection.js";
import type { Nip47Method } from "./nip47.js";
import { Nip47Wallet } from "./nip47-wallet.js";
import { NwcChannel } from "./nwc-channel.js";
import { exchange } from "./nwc-exchange.js";
import type { NwcConnection } from "./nwc-url.js";
import type { SettledPayment } from "./wallet.js";

/** A wallet reached by Nostr Wallet Connect. It connects, and loads the SDK, when first used. */
export class NwcWallet extends Nip47Wallet {
  readonly id: string;
  readonly #connection: NwcConnection;
  readonly #channel: NwcChannel;
  readonly #clock: Clock;

  /** For a URL that a stranger gave, `dial` must be a `guardedDial`. */
  constructor(connection: NwcConnection, options: ConnectionOptions) {
    super();
    // One service key may serve many accounts. The hash keeps others from finding our traffic on the wallet's relay.
    this.id = hash("sha256", `nwc:${connection.walletPubkey}:${connection.identity.pubkey}`);
    this.#connection = connection;
    this.#channel = new NwcChannel(connection, options, (notification) => this.handleNotification(notification));
    this.#clock = options.clock;
  }

  override onSettled(listener: (settlement: SettledPayment) => void): Cancel {
    this.#channel.listen();
    return super.onSettled(listener);
  }

  override close(): void {
    super.close();
    this.#channel.close();
  }

  protected request(method: Nip47Method, params: Fields, timeout: number, signal: AbortSignal): Promise<Fields> {
    return exchange({
      connection: this.#connection,
      channel: this.#channel,
      clock: this.#clock,
      method,
      params,
      timeout,
      signal,
    });
  }
}
