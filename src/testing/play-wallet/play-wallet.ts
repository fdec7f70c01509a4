import { type Cancel, sleep } from "../../base/clock.js";
import type { Fields } from "../../base/json.js";
import { Identity } from "../../nostr/identity.js";
import {
  type Nip47Method,
  type Nip47Result,
  nip47Error,
  noReplyReason,
  unknownOutcomeError,
} from "../../wallet/nip47.js";
import { Nip47Wallet } from "../../wallet/nip47-wallet.js";
import { nwcWalletId, signWalletProof } from "../../wallet/wallet-proof.js";
import type { PlayBank, PlayPayment } from "./bank.js";
import { type PlayAccount, runWalletCommand } from "./commands.js";
import { dialectNamed, type WalletDialect } from "./dialects.js";
import type { PlayFaults } from "./faults.js";

/** The `id` of an account's wallet, whether that is reached directly or through a `PlayWalletService`. */
export function playWalletId(bank: PlayBank, account: string): string {
  return nwcWalletId(
    new Identity(bank.secret("service")).pubkey,
    new Identity(bank.secret(`client/${account}`)).pubkey,
  );
}

/** A wallet that calls the bank directly, with no sockets. It opens its account if need be. */
export class PlayWallet extends Nip47Wallet {
  readonly id: string;
  readonly #account: PlayAccount;
  readonly #unsubscribe: Cancel;

  constructor(bank: PlayBank, account: string, faults: PlayFaults = {}, dialectName?: WalletDialect) {
    super(bank.clock);
    const dialect = dialectNamed(dialectName);
    bank.open(account, dialect);
    this.id = playWalletId(bank, account);
    this.#account = { bank, account, dialect, faults, notifies: dialect.notification !== undefined };
    this.#unsubscribe = bank.onPayment((payment) => payment.to === account && void this.#notify(payment));
  }

  proofFor(node: string): string {
    const { bank, account } = this.#account;
    const service = new Identity(bank.secret("service"));
    return signWalletProof(service.pubkey, new Identity(bank.secret(`client/${account}`)), node);
  }

  override close(): void {
    super.close();
    this.#unsubscribe();
  }

  protected async request(
    method: Nip47Method,
    params: Fields,
    timeout: number,
    signal: AbortSignal,
  ): Promise<Nip47Result> {
    const { bank, faults } = this.#account;
    const walletTime = bank.clock.now();
    const reply = faults.loseRequest?.(method) ? undefined : runWalletCommand(this.#account, method, params);
    const delay = Math.min(timeout, ...(reply ? (faults.reply?.(method) ?? [0]) : []));
    if (delay > 0) await sleep(bank.clock, delay, signal);
    if (!reply || delay === timeout || signal.aborted) {
      throw unknownOutcomeError(method, noReplyReason(timeout, signal));
    }
    if (reply.error) throw nip47Error(method, reply.error.code, reply.error.message);
    return { result: reply.result, walletTime };
  }

  #notify(payment: PlayPayment): void {
    const { bank, dialect, faults } = this.#account;
    const notification = dialect.notification?.({ ...payment, direction: "incoming", payment }, payment.at);
    if (!notification) return;
    for (const delay of faults.notification?.() ?? [0]) {
      bank.clock.after(delay, () => this.handleNotification({ notification_type: "payment_received", notification }));
    }
  }
}
