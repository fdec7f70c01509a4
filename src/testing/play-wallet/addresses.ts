import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { type Cancel, HOUR, toSeconds } from "../../base/clock.js";
import { silentLogger } from "../../base/logger.js";
import { ZAP_RECEIPT } from "../../nip90/kinds.js";
import type { Tag } from "../../nostr/event.js";
import { Identity } from "../../nostr/identity.js";
import { dialTrusted } from "../../relay-client/dial.js";
import { RelayLink } from "../../relay-client/relay-link.js";
import type { LnurlFetch } from "../../wallet/lightning-address.js";
import { isMsats } from "../../wallet/untrusted.js";
import { readZapRequest, type ZapRequest } from "../../wallet/zap.js";
import type { PlayBank, PlayPayment } from "./bank.js";

const MIN_SENDABLE = 1;
const MAX_SENDABLE = 100_000_000_000;

export interface PlayAddressOptions {
  bank: PlayBank;
  /** Where zap receipts go, whatever relays a zap request names. Without it, zaps are not offered. */
  relay?: string;
}

/** A Lightning address for each account of a bank (LUD-06, LUD-16), with zaps (NIP-57), on loopback. */
export class PlayAddresses {
  readonly #bank: PlayBank;
  readonly #identity: Identity;
  readonly #link: RelayLink | undefined;
  readonly #zaps = new Map<string, ZapRequest>();
  readonly #unsubscribe: Cancel;
  readonly #server: Server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(`http://localhost/${request.url?.slice(1)}`);
    response.writeHead(200, { "Content-Type": "application/json", "Access-Control-Allow-Origin": "*" });
    response.end(JSON.stringify(this.#answer(pathname, searchParams)));
  });

  static async start(options: PlayAddressOptions): Promise<PlayAddresses> {
    const addresses = new PlayAddresses(options);
    await once(addresses.#server.listen(0, "127.0.0.1"), "listening");
    return addresses;
  }

  private constructor({ bank, relay }: PlayAddressOptions) {
    this.#bank = bank;
    this.#identity = new Identity(bank.secret("zapper"));
    this.#link = relay ? new RelayLink(relay, { dial: dialTrusted, clock: bank.clock, log: silentLogger }) : undefined;
    this.#unsubscribe = bank.onPayment((payment) => this.#publishZapReceipt(payment));
  }

  get host(): string {
    return `127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** A `fetch` that reaches only this server. It turns the https:// that LNURL requires into http://. */
  readonly fetch: LnurlFetch = async (url, init) => {
    const { host, pathname, search } = new URL(url);
    if (host !== this.host) throw new Error(`${host} is not the play bank, which is at ${this.host}.`);
    return fetch(`http://${host}${pathname}${search}`, init);
  };

  /** Returns the account's Lightning address, and opens the account if need be. */
  addressOf(account: string): string {
    if (!/^[a-z0-9_.-]+$/.test(account))
      throw new RangeError(`${account} is no name for an address: use a-z, 0-9, _ . -`);
    this.#bank.deposit(account);
    return `${account}@${this.host}`;
  }

  async close(): Promise<void> {
    this.#unsubscribe();
    this.#link?.close();
    const closed = once(this.#server.close(), "close");
    this.#server.closeAllConnections();
    await closed;
  }

  #answer(path: string, query: URLSearchParams): object {
    const [, step, account = ""] = /^\/(\.well-known\/lnurlp|invoice)\/([^/]+)$/.exec(path) ?? [];
    if (!step || !this.#bank.has(account)) return lnurlError("There is no such account.");
    const metadata = JSON.stringify([
      ["text/plain", `Play money for ${account}`],
      ["text/identifier", `${account}@${this.host}`],
    ]);
    if (step === "invoice") return this.#invoice(account, metadata, query);
    return {
      tag: "payRequest",
      callback: `https://${this.host}/invoice/${account}`,
      minSendable: MIN_SENDABLE,
      maxSendable: MAX_SENDABLE,
      metadata,
      ...(this.#link && { allowsNostr: true, nostrPubkey: this.#identity.pubkey }),
    };
  }

  #invoice(account: string, metadata: string, query: URLSearchParams): object {
    const msats = Number(query.get("amount"));
    if (!isMsats(msats) || msats < MIN_SENDABLE || msats > MAX_SENDABLE)
      return lnurlError("The amount is out of range.");
    const text = query.get("nostr");
    const zap = text === null ? undefined : readZapRequest(text, msats);
    if (text !== null && !zap) return lnurlError("The zap request is not valid.");
    const invoice = this.#bank.issue(account, { msats, description: text ?? metadata, ttl: HOUR }, true);
    if (zap) this.#zaps.set(invoice.hash, zap);
    return { pr: invoice.bolt11, routes: [] };
  }

  #publishZapReceipt({ invoice, preimage, at }: PlayPayment): void {
    const zap = this.#zaps.get(invoice.hash);
    if (!zap) return;
    const tags: Tag[] = [
      ["p", zap.recipient],
      ["P", zap.sender],
      ...(zap.eventId ? [["e", zap.eventId]] : []),
      ["bolt11", invoice.bolt11],
      ["description", zap.text],
      ["preimage", preimage],
    ];
    void this.#link?.publish(this.#identity.sign({ kind: ZAP_RECEIPT, created_at: toSeconds(at), tags, content: "" }));
  }
}

function lnurlError(reason: string): object {
  return { status: "ERROR", reason };
}
