import { type Cancel, SECOND, toSeconds } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { type Fields, parseFields } from "../base/json.js";
import { type NostrEvent, tagValue } from "../nostr/event.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import { verifyEvent } from "../nostr/schnorr.js";
import type { ConnectionOptions } from "../relay-client/relay-connection.js";
import { RelayLink } from "../relay-client/relay-link.js";
import { ENCRYPTION_NAMES, NOTIFICATION_KINDS, NWC_KINDS } from "./nip47.js";
import type { NwcConnection } from "./nwc-url.js";

const INFO_TIMEOUT = 10 * SECOND;

/** The way to one wallet, over its own relays and no others. Only what that wallet has signed comes out of it. */
export class NwcChannel {
  readonly #connection: NwcConnection;
  readonly #options: ConnectionOptions;
  readonly #notified: (notification: Fields) => void;
  readonly #links: RelayLink[];
  readonly #waiting = new Map<string, (reply: Fields) => void>();
  #listening = false;
  #scheme: EncryptionScheme | undefined;
  #fetchingScheme: Promise<EncryptionScheme> | undefined;

  constructor(connection: NwcConnection, options: ConnectionOptions, notified: (notification: Fields) => void) {
    this.#connection = connection;
    this.#options = options;
    this.#notified = notified;
    this.#links = connection.relays.map(
      (url) => new RelayLink(url, { ...options, sign: (draft) => connection.identity.sign(draft) }),
    );
  }

  listen(): void {
    if (this.#listening) return;
    this.#listening = true;
    const { walletPubkey, identity } = this.#connection;
    const kinds = [NWC_KINDS.response, ...Object.values(NOTIFICATION_KINDS)];
    for (const link of this.#links) {
      link.follow(
        { kinds, authors: [walletPubkey], "#p": [identity.pubkey] },
        { since: () => toSeconds(this.#options.clock.now()), event: (event) => void this.#receive(event) },
      );
    }
  }

  /** Gives the wallet's encryption scheme once a relay can be reached. */
  async open(): Promise<EncryptionScheme> {
    this.listen();
    if (this.#scheme && this.#links.some((link) => link.connected)) return this.#scheme;
    this.#fetchingScheme ??= this.#fetchScheme().finally(() => {
      this.#fetchingScheme = undefined;
    });
    this.#scheme = await this.#fetchingScheme;
    return this.#scheme;
  }

  /** Sends the request once. `undelivered` is called if no relay acknowledges it. */
  send(request: NostrEvent, replied: (reply: Fields) => void, undelivered: (reason: string) => void): Cancel {
    this.#waiting.set(request.id, replied);
    void Promise.all(this.#links.map((link) => link.publish(request))).then((receipts) => {
      const reasons = receipts.flatMap((receipt) => ("reason" in receipt ? [receipt.reason] : []));
      if (reasons.length === receipts.length) undelivered(reasons.join("; "));
    });
    return () => this.#waiting.delete(request.id);
  }

  close(): void {
    for (const link of this.#links) link.close();
  }

  async #fetchScheme(): Promise<EncryptionScheme> {
    const timeout = new AbortController();
    const cancel = this.#options.clock.after(INFO_TIMEOUT, () =>
      timeout.abort(new Error(`its relay gave no answer within ${INFO_TIMEOUT / SECOND} s`)),
    );
    try {
      return await Promise.any(this.#links.map((link) => this.#schemeAt(link, timeout.signal)));
    } catch (error) {
      throw new Error((error as AggregateError).errors.map(messageOf).join("; "));
    } finally {
      cancel();
      timeout.abort();
    }
  }

  async #schemeAt(link: RelayLink, signal: AbortSignal): Promise<EncryptionScheme> {
    const filter = { kinds: [NWC_KINDS.info], authors: [this.#connection.walletPubkey], limit: 1 };
    const [info] = await link.query(filter, signal);
    if (!info || !verifyEvent(info))
      throw new Error(`${link.url} knows no such wallet; check that the wallet still has this connection`);
    return tagValue(info.tags, "encryption")?.split(" ").includes(ENCRYPTION_NAMES.nip44) ? "nip44" : "nip04";
  }

  #receive(event: NostrEvent): void {
    const isReply = event.kind === NWC_KINDS.response;
    const deliver = isReply ? this.#waiting.get(tagValue(event.tags, "e") ?? "") : this.#notified;
    if (deliver && verifyEvent(event)) deliver(this.#read(event));
  }

  #read({ pubkey, content }: NostrEvent): Fields {
    try {
      return parseFields(this.#connection.identity.decrypt(pubkey, content));
    } catch {
      return {};
    }
  }
}
