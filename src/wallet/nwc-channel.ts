import { type Cancel, SECOND, toSeconds } from "../base/clock.js";
import { type Fields, parseFields } from "../base/json.js";
import { type NostrEvent, tagValue } from "../nostr/event.js";
import type { EncryptionScheme } from "../nostr/scheme.js";
import { verifyEvent } from "../nostr/schnorr.js";
import type { ConnectionOptions } from "../relay-client/relay-connection.js";
import type { Follower, RelayLink } from "../relay-client/relay-link.js";
import { RelaySet } from "../relay-client/relay-set.js";
import { ENCRYPTION_NAMES, NOTIFICATION_KINDS, NWC_KINDS } from "./nip47.js";
import type { NwcConnection } from "./nwc-url.js";

const INFO_TIMEOUT = 10 * SECOND;

/** A wallet's reply, decrypted. */
export interface NwcReply {
  fields: Fields;
  /** When the wallet replied, by its own clock. */
  walletTime: number;
}

/**
 * Carries events to and from one NWC wallet, over the relays of its URL and no others. It passes on only what the
 * wallet has signed, decrypted.
 */
export class NwcChannel {
  readonly #connection: NwcConnection;
  readonly #options: ConnectionOptions;
  readonly #onNotification: (notification: Fields) => void;
  readonly #relays: RelaySet;
  /** The requests that await a reply, by event id. */
  readonly #waiting = new Map<string, (reply: NwcReply) => void>();
  #listening = false;
  #stopUntaggedReplies: Cancel | undefined;
  #info: { scheme?: EncryptionScheme } | undefined;
  #fetchingScheme: Promise<EncryptionScheme | undefined> | undefined;

  constructor(connection: NwcConnection, options: ConnectionOptions, onNotification: (notification: Fields) => void) {
    this.#connection = connection;
    this.#options = options;
    this.#onNotification = onNotification;
    this.#relays = new RelaySet(connection.relays, {
      ...options,
      sign: (draft) => connection.identity.sign(draft),
      verify: verifyEvent,
    });
  }

  /** Subscribes to the wallet's replies and notifications. Further calls do nothing. */
  listen(): void {
    if (this.#listening) return;
    this.#listening = true;
    const { walletPubkey, identity } = this.#connection;
    const kinds = [NWC_KINDS.response, ...Object.values(NOTIFICATION_KINDS)];
    const follower: Follower = {
      since: () => toSeconds(this.#options.clock.now()),
      event: (event) => void this.#receive(event),
    };
    this.#relays.follow({ kinds, authors: [walletPubkey], "#p": [identity.pubkey] }, follower);
    // Some wallets, such as those built on Alby's SDK, put no `p` tag on a reply. This filter also brings the replies
    // to the wallet's other users, so it is dropped at the first reply that has the tag.
    this.#stopUntaggedReplies = this.#relays.follow({ kinds: [NWC_KINDS.response], authors: [walletPubkey] }, follower);
  }

  /**
   * Connects if need be, and returns the encryption scheme in the wallet's info event, or `undefined` if no relay has
   * that event. Rejects if no relay answers.
   */
  async open(): Promise<EncryptionScheme | undefined> {
    this.listen();
    if (this.#info && this.#relays.connected) return this.#info.scheme;
    this.#fetchingScheme ??= this.#fetchScheme().finally(() => {
      this.#fetchingScheme = undefined;
    });
    this.#info = { scheme: await this.#fetchingScheme };
    return this.#info.scheme;
  }

  /**
   * Publishes a request once, and returns the wallet's reply. Rejects if no relay acknowledges the request. The caller
   * must abort the signal when it stops waiting, which is what frees the request's entry.
   */
  send(request: NostrEvent, signal: AbortSignal): Promise<NwcReply> {
    return new Promise((resolve, reject) => {
      this.#waiting.set(request.id, resolve);
      signal.addEventListener("abort", () => this.#waiting.delete(request.id));
      this.#relays.publish(request, { attempts: 1 }).catch(reject);
    });
  }

  close(): void {
    this.#relays.close();
  }

  async #fetchScheme(): Promise<EncryptionScheme | undefined> {
    let reached = false;
    const ask = async (link: RelayLink, signal: AbortSignal): Promise<EncryptionScheme> => {
      const scheme = await this.#schemeAt(link, signal);
      reached = true;
      if (!scheme) throw new Error("it has no info event");
      return scheme;
    };
    const { answers, failures } = await this.#relays.ask(ask, { timeout: INFO_TIMEOUT, grace: 0 });
    if (!reached) throw new Error(failures.map(({ url, reason }) => `${url}: ${reason}`).join("; "));
    return answers[0];
  }

  /** Reads the wallet's info event. One with no `encryption` tag is from before NIP-44, and means NIP-04. */
  async #schemeAt(link: RelayLink, signal: AbortSignal): Promise<EncryptionScheme | undefined> {
    const filter = { kinds: [NWC_KINDS.info], authors: [this.#connection.walletPubkey], limit: 1 };
    const [info] = await link.query(filter, signal);
    if (!info || !verifyEvent(info)) return undefined;
    return tagValue(info.tags, "encryption")?.split(" ").includes(ENCRYPTION_NAMES.nip44) ? "nip44" : "nip04";
  }

  #receive(event: NostrEvent): void {
    const isReply = event.kind === NWC_KINDS.response;
    const deliver = isReply
      ? this.#waiting.get(tagValue(event.tags, "e") ?? "")
      : ({ fields }: NwcReply) => this.#onNotification(fields);
    if (!deliver || !verifyEvent(event)) return;
    if (isReply && tagValue(event.tags, "p") === this.#connection.identity.pubkey) {
      this.#stopUntaggedReplies?.();
      this.#stopUntaggedReplies = undefined;
    }
    deliver({ fields: this.#decrypt(event), walletTime: event.created_at * SECOND });
  }

  /** Returns no fields for content that cannot be decrypted. Callers then treat it as any other malformed reply. */
  #decrypt({ pubkey, content }: NostrEvent): Fields {
    try {
      return parseFields(this.#connection.identity.decrypt(pubkey, content));
    } catch {
      return {};
    }
  }
}
