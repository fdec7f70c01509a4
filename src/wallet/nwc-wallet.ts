import { hash } from "node:crypto";
import { type Cancel, type Clock, SECOND, toSeconds } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { type Fields, fieldsOf } from "../base/json.js";
import { waitAtMost } from "../base/timeout.js";
import type { NostrEvent } from "../nostr/event.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import type { ConnectionOptions } from "../relay-client/relay-connection.js";
import {
  ENCRYPTION_NAMES,
  type Nip47Method,
  NWC_KINDS,
  nip47Error,
  noReplyReason,
  notSentError,
  unknownOutcomeError,
} from "./nip47.js";
import { Nip47Wallet } from "./nip47-wallet.js";
import { NwcChannel } from "./nwc-channel.js";
import type { NwcConnection } from "./nwc-url.js";
import type { SettledPayment } from "./wallet.js";

/** Added to a request's expiration, so that a wallet whose clock is this far ahead of ours still takes it. */
const CLOCK_SKEW = 120 * SECOND;
/** The `v` tag, by which wallets chose the scheme before NIP-47 had the `encryption` tag. */
const VERSIONS: Record<EncryptionScheme, string> = { nip04: "0.0", nip44: "1.0" };

/** A wallet reached by Nostr Wallet Connect (NIP-47). It connects when first used. */
export class NwcWallet extends Nip47Wallet {
  readonly id: string;
  readonly #connection: NwcConnection;
  readonly #channel: NwcChannel;
  readonly #clock: Clock;

  /** For a URL that a stranger gave, `dial` must be a `guardedDial`. */
  constructor(connection: NwcConnection, options: ConnectionOptions) {
    super();
    // One service key may serve many accounts, so the id needs both keys. The id is published, and hashing them keeps
    // others from finding our traffic on the wallet's relay.
    this.id = hash("sha256", `nwc:${connection.walletPubkey}:${connection.identity.pubkey}`);
    this.#connection = connection;
    this.#channel = new NwcChannel(connection, options, (notification) => this.handleNotification(notification));
    this.#clock = options.clock;
  }

  override onSettled(listener: (payment: SettledPayment) => void): Cancel {
    this.#channel.listen();
    return super.onSettled(listener);
  }

  override close(): void {
    super.close();
    this.#channel.close();
  }

  /** A failure before the request is published is a refusal. From then on, only the wallet's own reply can be one. */
  protected async request(method: Nip47Method, params: Fields, timeout: number, signal: AbortSignal): Promise<Fields> {
    const ended = new AbortController();
    let sent = false;
    const fail = (reason: string): never => {
      throw sent ? unknownOutcomeError(method, reason) : notSentError(method, reason);
    };
    const send = async (): Promise<Fields> => {
      const scheme = await this.#channel.open();
      // The caller may have been told already that nothing was sent.
      ended.signal.throwIfAborted();
      const request = this.#requestEvent(method, params, scheme, timeout);
      sent = true;
      return this.#channel.send(request, ended.signal);
    };
    const reply = await waitAtMost(this.#clock, timeout, send(), signal)
      .finally(() => ended.abort())
      .catch((error) => fail(messageOf(error)));
    const { result, error } = reply ?? fail(noReplyReason(timeout, signal));
    // The error is read first, since a wallet may send an empty result beside it.
    const { code, message } = fieldsOf(error);
    if (code) throw nip47Error(method, String(code), message);
    return fieldsOf(result);
  }

  #requestEvent(method: Nip47Method, params: Fields, scheme: EncryptionScheme, timeout: number): NostrEvent {
    const { identity, walletPubkey } = this.#connection;
    const now = this.#clock.now();
    return identity.sign({
      kind: NWC_KINDS.request,
      created_at: toSeconds(now),
      tags: [
        ["p", walletPubkey],
        ["v", VERSIONS[scheme]],
        ["encryption", ENCRYPTION_NAMES[scheme]],
        ["expiration", String(toSeconds(now + timeout + CLOCK_SKEW))],
      ],
      content: identity.encrypt(walletPubkey, JSON.stringify({ method, params }), scheme),
    });
  }
}
