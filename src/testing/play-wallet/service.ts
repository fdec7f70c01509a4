import { setMaxListeners } from "node:events";
import { type Cancel, sleep, toSeconds } from "../../base/clock.js";
import { type Fields, fieldsOf, parseFields } from "../../base/json.js";
import { type Logger, silentLogger } from "../../base/logger.js";
import { expirationOf, type NostrEvent, type Tag, tagValue } from "../../nostr/event.js";
import { Identity } from "../../nostr/identity.js";
import { type EncryptionScheme, schemeOf } from "../../nostr/scheme.js";
import { verifyEvent } from "../../nostr/schnorr.js";
import { dialTrusted } from "../../relay-client/dial.js";
import { RelayLink } from "../../relay-client/relay-link.js";
import { ENCRYPTION_NAMES, type Nip47Method, NOTIFICATION_KINDS, NWC_KINDS } from "../../wallet/nip47.js";
import type { PaymentDirection } from "../../wallet/wallet.js";
import type { PlayBank, PlayPayment } from "./bank.js";
import { type Nip47Reply, nip47ErrorReply, PLAY_METHODS, PLAY_NOTIFICATIONS, runWalletCommand } from "./commands.js";
import type { Dialect } from "./dialect.js";
import { dialectNamed, type WalletDialect } from "./dialects.js";
import type { PlayFaults } from "./faults.js";

export interface PlayServiceOptions {
  bank: PlayBank;
  relay: string;
  /** The wallet that it imitates. `standard` by default. */
  dialect?: WalletDialect;
  /** The encryption schemes that it supports. By default, those of its dialect. */
  schemes?: EncryptionScheme[];
  /** Whether it sends notifications, as it does by default if its dialect has them. */
  notifies?: boolean;
  faults?: PlayFaults;
  log?: Logger;
}

/** What a connection to a play wallet may do. */
export interface PlayConnectionOptions {
  /** Whether it lacks the permission to pay, and whatever else its dialect then withholds. */
  receiveOnly?: boolean;
}

/** A NIP-47 wallet service for the accounts of a bank. */
export class PlayWalletService {
  readonly #options: Required<Omit<PlayServiceOptions, "dialect">> & { dialect: Dialect };
  readonly #identity: Identity;
  readonly #link: RelayLink;
  /** Accounts by their client's public key. */
  readonly #connections = new Map<string, { account: string } & PlayConnectionOptions>();
  readonly #seen = new Set<string>();
  readonly #closed = new AbortController();
  readonly #unsubscribe: Cancel;

  /** Resolves once the relay can be reached. The service outlives a restart of the relay. */
  static async start(options: PlayServiceOptions): Promise<PlayWalletService> {
    const service = new PlayWalletService(options);
    const result = await service.#announce();
    if (result.status === "accepted") return service;
    service.close();
    throw new Error(`The play wallet cannot use the relay ${options.relay}: ${result.reason}`);
  }

  private constructor(options: PlayServiceOptions) {
    const dialect = dialectNamed(options.dialect);
    const { bank, relay, schemes = dialect.schemes, faults = {}, log = silentLogger } = options;
    const notifies = options.notifies !== false && dialect.notification !== undefined;
    this.#options = { bank, relay, dialect, schemes, notifies, faults, log };
    this.#identity = new Identity(bank.secret("service"));
    this.#link = new RelayLink(relay, { dial: dialTrusted, clock: bank.clock, log });
    setMaxListeners(0, this.#closed.signal);
    this.#link.follow(
      { kinds: [NWC_KINDS.request], "#p": [this.#identity.pubkey] },
      {
        since: () => {
          // This is called for each new subscription, so it is the place to resend the info event, which a relay that has
          // restarted may have lost.
          void this.#announce();
          return toSeconds(bank.clock.now());
        },
        event: (event) => void this.#receive(event),
      },
    );
    this.#unsubscribe = bank.onPayment((payment) => {
      this.#notify(payment.to, "incoming", payment);
      this.#notify(payment.from, "outgoing", payment);
    });
  }

  /** The account's connection URL, for the NWC setting. Opens the account if need be. */
  connect(account: string, { receiveOnly }: PlayConnectionOptions = {}): string {
    const { bank, relay, dialect } = this.#options;
    const secret = bank.secret(`${receiveOnly ? "receiver" : "client"}/${account}`);
    bank.open(account, dialect);
    this.#connections.set(new Identity(secret).pubkey, { account, receiveOnly });
    return `nostr+walletconnect://${this.#identity.pubkey}?${new URLSearchParams({ relay, secret: secret.toString("hex") })}`;
  }

  close(): void {
    this.#closed.abort();
    this.#unsubscribe();
    this.#link.close();
  }

  #announce(): ReturnType<RelayLink["publish"]> {
    const { dialect, schemes, notifies } = this.#options;
    // A response to nobody shows that the relay takes events, and leaves nothing on it.
    if (!dialect.announces) return this.#publish(NWC_KINDS.response, [], "");
    const tags: Tag[] = notifies ? [["notifications", PLAY_NOTIFICATIONS.join(" ")]] : [];
    // A wallet from before NIP-44 has no such tag.
    if (schemes.includes("nip44")) tags.push(["encryption", schemes.map((one) => ENCRYPTION_NAMES[one]).join(" ")]);
    return this.#publish(NWC_KINDS.info, tags, [...PLAY_METHODS, ...(notifies ? ["notifications"] : [])].join(" "));
  }

  #receive(request: NostrEvent): void {
    const { bank, faults } = this.#options;
    const expired = (expirationOf(request.tags) ?? Number.POSITIVE_INFINITY) < toSeconds(bank.clock.now());
    if (expired || this.#seen.has(request.id) || !verifyEvent(request)) return;
    this.#seen.add(request.id);
    const command = this.#read(request);
    const method = command.method as Nip47Method;
    if (faults.loseRequest?.(method)) return;
    const answer = this.#answer(request, method, fieldsOf(command.params));
    if (!answer) return;
    const reply = { result_type: method, ...answer };
    const tags = [["e", request.id]];
    for (const delay of faults.reply?.(method) ?? [0]) {
      void this.#send(delay, NWC_KINDS.response, request.pubkey, schemeOf(request.content), reply, tags);
    }
  }

  #read({ pubkey, content }: NostrEvent): Fields {
    try {
      return parseFields(this.#identity.decrypt(pubkey, content));
    } catch {
      return {};
    }
  }

  #answer({ pubkey, tags, content }: NostrEvent, method: Nip47Method, params: Fields): Nip47Reply | undefined {
    const scheme = schemeOf(content);
    const named = tagValue(tags, "encryption") ?? ENCRYPTION_NAMES.nip04;
    if (!this.#options.schemes.includes(scheme) || named !== ENCRYPTION_NAMES[scheme]) {
      return nip47ErrorReply(
        "UNSUPPORTED_ENCRYPTION",
        "Use a scheme of the info event, and name it in the encryption tag.",
      );
    }
    const connection = this.#connections.get(pubkey);
    if (!connection) return nip47ErrorReply("UNAUTHORIZED", "This key has no wallet connected.");
    return runWalletCommand({ ...this.#options, ...connection }, method, params);
  }

  #notify(account: string, direction: PaymentDirection, payment: PlayPayment): void {
    const { dialect, schemes, notifies, faults } = this.#options;
    if (!notifies) return;
    const body = {
      notification_type: direction === "incoming" ? "payment_received" : "payment_sent",
      notification: dialect.notification?.({ ...payment, direction, payment }, payment.at),
    };
    for (const [client, connection] of this.#connections) {
      if (connection.account !== account) continue;
      for (const delay of faults.notification?.() ?? [0]) {
        for (const scheme of schemes) void this.#send(delay, NOTIFICATION_KINDS[scheme], client, scheme, body);
      }
    }
  }

  async #send(
    delay: number,
    kind: number,
    client: string,
    scheme: EncryptionScheme,
    body: object,
    tags: Tag[] = [],
  ): Promise<void> {
    if (delay > 0) await sleep(this.#options.bank.clock, delay, this.#closed.signal);
    await this.#publish(kind, [["p", client], ...tags], this.#identity.encrypt(client, JSON.stringify(body), scheme));
  }

  #publish(kind: number, tags: Tag[], content: string): ReturnType<RelayLink["publish"]> {
    const created_at = toSeconds(this.#options.bank.clock.now());
    return this.#link.publish(this.#identity.sign({ kind, tags, content, created_at }));
  }
}
