import { sleep } from "../../../src/base/clock.js";
import type { Fields } from "../../../src/base/json.js";
import { type PlayBank, PlayWallet } from "../../../src/testing/play-wallet/index.js";
import type { Nip47Method } from "../../../src/wallet/nip47.js";
import type { Process } from "./process.js";
import type { World } from "./world.js";

/** A process's connection to a bank account. It has latency, and freezes and dies with the process. */
export class RemoteWallet extends PlayWallet {
  readonly #process: Process;
  readonly #latency: () => number;

  constructor(account: string, process: Process, { bank, walletFaults, latency, dialect }: World) {
    super(bank, account, walletFaults, dialect);
    this.#process = process;
    this.#latency = latency;
    process.atExit(() => this.close());
  }

  protected override async request(method: Nip47Method, params: Fields, timeout: number, signal: AbortSignal) {
    const travel = () => sleep(this.#process, this.#latency());
    await travel();
    return super.request(method, params, timeout, signal).finally(travel);
  }

  protected override handleNotification(notification: Fields) {
    this.#process.run(() => super.handleNotification(notification));
  }
}

/** The job that an invoice names. A zap's names none. */
export function jobOf({ invoice }: PlayBank["payments"][number]) {
  return invoice.description?.split(" ").at(-1) ?? "";
}

export const isRefund = ({ invoice }: PlayBank["payments"][number]) => invoice.description?.startsWith("Refund");

/** The total paid for a job, to one seller or to any. */
export function paidFor(bank: PlayBank, job: string, account?: string) {
  const payments = bank.payments.filter(
    (one) => jobOf(one) === job && !isRefund(one) && (account ?? one.to) === one.to,
  );
  return payments.reduce((sum, { invoice }) => sum + invoice.msats, 0);
}
