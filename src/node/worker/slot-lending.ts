import type { PoolStream } from "../pool/pool-stream.js";

interface Loan {
  runner: string;
  waits: number;
  /** Resolves when the job that has the slot gives it back. */
  borrower?: Promise<void>;
}

/** The slots of jobs that wait for sub-jobs. Each is open to its job's descendants, or a serial runner would deadlock. */
export class SlotLending {
  readonly #stream: PoolStream;
  readonly #byLender = new Map<string, Loan>();

  constructor(stream: PoolStream) {
    this.#stream = stream;
  }

  /** Lends the job's slot for as long as it waits. */
  async lendDuring<Result>(lender: string, runner: string, wait: Promise<Result>): Promise<Result> {
    const loan = this.#byLender.get(lender) ?? { runner, waits: 0 };
    this.#byLender.set(lender, loan);
    if (loan.waits++ === 0) this.#update(lender, loan);
    const result = await wait.finally(() => --loan.waits === 0 && this.#update(lender, loan));
    await loan.borrower;
    return result;
  }

  /** Runs a job in the lender's slot. Says no if that is no longer to be had. */
  borrow(lender: string, run: () => Promise<void>): boolean {
    const loan = this.#byLender.get(lender);
    if (!loan || loan.borrower) return false;
    loan.borrower = run().then(() => {
      loan.borrower = undefined;
      this.#update(lender, loan);
    });
    return true;
  }

  /** Tells a new stream of the open loans. */
  resend(): void {
    for (const [lender, loan] of this.#byLender) this.#update(lender, loan);
  }

  #update(lender: string, { runner, waits, borrower }: Loan): void {
    if (borrower) return;
    if (waits === 0) this.#byLender.delete(lender);
    this.#stream.want({ runner, lender, count: Math.min(waits, 1) });
  }
}
