import { type Cancel, sleep } from "../../base/clock.js";
import type { Fields } from "../../base/json.js";
import { type Nip47Method, nip47Error, noReplyReason, unknownOutcomeError } from "../../wallet/nip47.js";
import { Nip47Wallet } from "../../wallet/nip47-wallet.js";
import type { PlayBank, PlayPayment } from "./bank.js";
import { type PlayAccount, runWalletCommand } from "./commands.js";
import { dialectNamed, type WalletDialect } from "./dialects.js";
import type { PlayFaults } from "./faults.js";

/** A wallet that calls the bank directly, with no keys and no sockets. It opens its account if need be. */
export class PlayWallet extends Nip47Wallet {
  readonly id: string;
  readonly #account: PlayAccount;
  readonly #unsubscribe: Cancel;

  constructor(bank: PlayBank, account: string, faults: PlayFaults = {}, dialectName?: WalletDialect) {
    super();
    const dialect = dialectNamed(dialectName);
    bank.open(account, dialect);
    this.id = `play:${account}`;
    this.#account = { bank, account, dialect, faults, notifies: dialect.notification !== undefined };
    this.#unsubscribe = bank.onPayment((payment) => payment.to === account && void this.#notify(payment));
  }

  override close(): void {
    super.close();
    this.#unsubscribe();
  }

  protected async request(method: Nip47Method, params: Fields, timeout: number, signal: AbortSignal): Promise<Fields> {
    const { bank, faults } = this.#account;
    const reply = faults.loseRequest?.(method) ? undefined : runWalletCommand(this.#account, method, params);
    const delay = Math.min(timeout, ...(reply ? (faults.reply?.(method) ?? [0]) : []));
    if (delay > 0) await sleep(bank.clock, delay, signal);
    if (!reply || delay === timeout || signal.aborted) {
      throw unknownOutcomeError(method, noReplyReason(timeout, signal));
    }
    if (reply.error) throw nip47Error(method, reply.error.code, reply.error.message);
    return reply.result;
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
