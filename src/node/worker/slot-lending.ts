import type { PoolStream } from "../pool/pool-stream.js";

interface Loan {
  runner: string;
  /** How many sub-jobs the lender is waiting for. */
  waits: number;
  /** Set while another job runs in the slot. Resolves when that job is done. */
  borrower?: Promise<void>;
}

/**
 * Lends the slot of a job that waits for sub-jobs to that job's descendants. Without this, a runner with one slot would
 * deadlock when it calls itself.
 */
export class SlotLending {
  readonly #stream: PoolStream;
  readonly #byLender = new Map<string, Loan>();

  constructor(stream: PoolStream) {
    this.#stream = stream;
  }

  /** Lends a job's slot until `wait` settles. Returns its result once any borrower has finished. */
  async lendDuring<Result>(lender: string, runner: string, wait: Promise<Result>): Promise<Result> {
    const loan = this.#byLender.get(lender) ?? { runner, waits: 0 };
    this.#byLender.set(lender, loan);
    if (loan.waits++ === 0) this.#update(lender, loan);
    const result = await wait.finally(() => --loan.waits === 0 && this.#update(lender, loan));
    await loan.borrower;
    return result;
  }

  /** Runs a job in the lender's slot. Returns false if the slot is no longer on loan, or is in use. */
  borrow(lender: string, run: () => Promise<void>): boolean {
    const loan = this.#byLender.get(lender);
    if (!loan || loan.borrower) return false;
    loan.borrower = run().then(() => {
      loan.borrower = undefined;
      this.#update(lender, loan);
    });
    return true;
  }

  /** Sends the open loans again, after a reconnect. */
  resend(): void {
    for (const [lender, loan] of this.#byLender) this.#update(lender, loan);
  }

  #update(lender: string, { runner, waits, borrower }: Loan): void {
    if (borrower) return;
    if (waits === 0) this.#byLender.delete(lender);
    this.#stream.want({ runner, lender, count: Math.min(waits, 1) });
  }
}
