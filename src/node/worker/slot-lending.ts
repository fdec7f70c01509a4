import type { PoolStream } from "../pool/pool-stream.js";
import type { JobRunner } from "../runner/job-runner.js";

interface Loan {
  runner: JobRunner;
  /** How many sub-jobs the lender is waiting for. */
  waits: number;
  /** Set while another job runs in the slot. Resolves when that job is done. */
  borrower?: Promise<void>;
  /** Whether the pool was last told that any sub-job may use the slot. */
  anySubJob?: boolean;
}

/**
 * Lends the slot of a job that waits for sub-jobs. Without this, a runner with one slot would deadlock when it calls
 * itself. A lender cannot go on before its borrower is done, so it lends only to its own descendants at first. Once all
 * of a runner's slots are on loan, they go to any sub-job, or two runners that call each other would deadlock.
 */
export class SlotLending {
  readonly #stream: PoolStream;
  readonly #byLender = new Map<string, Loan>();

  constructor(stream: PoolStream) {
    this.#stream = stream;
  }

  /** Lends a job's slot until `wait` settles. Returns its result once any borrower has finished. */
  async lendDuring<Result>(lender: string, runner: JobRunner, wait: Promise<Result>): Promise<Result> {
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

  /** If a job runs in the lender's slot, returns a promise that resolves when it is done. */
  borrowerOf(lender: string): Promise<void> | undefined {
    return this.#byLender.get(lender)?.borrower;
  }

  /** Sends the open loans again, after a reconnect. */
  resend(): void {
    for (const [lender, loan] of this.#byLender) this.#send(lender, loan);
  }

  /** Tells the pool of a changed loan, and of the runner's other loans if that changes who may borrow them. */
  #update(lender: string, changed: Loan): void {
    if (changed.waits === 0 && !changed.borrower) this.#byLender.delete(lender);
    const loans = [...this.#byLender].filter(([, { runner }]) => runner === changed.runner);
    const anySubJob = loans.length >= changed.runner.getConcurrency();
    changed.anySubJob = anySubJob;
    this.#send(lender, changed);
    for (const [other, loan] of loans) {
      if (loan.anySubJob === anySubJob) continue;
      loan.anySubJob = anySubJob;
      this.#send(other, loan);
    }
  }

  #send(lender: string, { runner, waits, borrower, anySubJob }: Loan): void {
    if (!borrower) this.#stream.want({ runner: runner.getMeta().name, lender, count: Math.min(waits, 1), anySubJob });
  }
}
