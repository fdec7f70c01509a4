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
  type Nip47Result,
  NWC_KINDS,
  nip47Error,
  noReplyReason,
  notSentError,
  unknownOutcomeError,
} from "./nip47.js";
import { Nip47Wallet } from "./nip47-wallet.js";
import { NwcChannel, type NwcReply } from "./nwc-channel.js";
import type { NwcConnection } from "./nwc-url.js";
import type { SettledPayment } from "./wallet.js";
import { nwcWalletId, signWalletProof } from "./wallet-proof.js";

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
  /** The scheme that a wallet with no info event was found to speak. */
  #probed: EncryptionScheme | undefined;

  /** For a URL that a stranger gave, `dial` must be a `guardedDial`. */
  constructor(connection: NwcConnection, options: ConnectionOptions) {
    super(options.clock);
    this.id = nwcWalletId(connection.walletPubkey, connection.identity.pubkey);
    this.#connection = connection;
    this.#channel = new NwcChannel(connection, options, (notification) => this.handleNotification(notification));
    this.#clock = options.clock;
  }

  proofFor(node: string): string {
    return signWalletProof(this.#connection.walletPubkey, this.#connection.identity, node);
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
  protected async request(
    method: Nip47Method,
    params: Fields,
    timeout: number,
    signal: AbortSignal,
  ): Promise<Nip47Result> {
    const ended = new AbortController();
    let sent = false;
    let hint = "";
    const fail = (reason: string): never => {
      throw sent ? unknownOutcomeError(method, reason) : notSentError(method, reason + hint);
    };
    const send = async (): Promise<NwcReply> => {
      let scheme = (await this.#channel.open()) ?? this.#probed;
      if (!scheme) {
        hint = ", and the relay knows no such wallet; check that the wallet still has this connection";
        scheme = await this.#probe(timeout, ended.signal);
      }
      // The caller may have been told already that nothing was sent.
      ended.signal.throwIfAborted();
      const request = this.#requestEvent(method, params, scheme, timeout);
      sent = true;
      return this.#channel.send(request, ended.signal);
    };
    const reply = await waitAtMost(this.#clock, timeout, send(), signal)
      .finally(() => ended.abort())
      .catch((error) => fail(messageOf(error)));
    const { fields, walletTime } = reply ?? fail(noReplyReason(timeout, signal));
    // The error is read first, since a wallet may send an empty result beside it.
    const { code, message } = fieldsOf(fields.error);
    if (code) throw nip47Error(method, String(code), message);
    return { result: fieldsOf(fields.result), walletTime };
  }

  /**
   * Finds the scheme of a wallet whose info event is gone from the relay, as Electrum's often is. A harmless request
   * goes first, so that a payment is never sent to a wallet that is not there. Any reply will do, even a refusal.
   */
  async #probe(timeout: number, signal: AbortSignal): Promise<EncryptionScheme> {
    signal.throwIfAborted();
    const { fields } = await this.#channel.send(this.#requestEvent("get_info", {}, "nip04", timeout), signal);
    this.#probed = fieldsOf(fields.error).code === "UNSUPPORTED_ENCRYPTION" ? "nip44" : "nip04";
    return this.#probed;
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
