import { currentClaim } from "../../../src/store/tables/job-record.js";
import type { Backup, Disk } from "./disk.js";

/** Restores backups, and records what each took from the database. The invariants excuse that, and nothing else. */
export class Rollbacks {
  /** The jobs that the database had, and a backup lacked. */
  readonly jobs = new Set<string>();
  /** The jobs whose run the database knew of, and a backup did not. */
  readonly runs = new Set<string>();
  /** The jobs with a refund that the ledger had begun, and a backup had not. */
  readonly refunds = new Set<string>();
  /** The tokens of the claims that a backup made current again. */
  readonly claims = new Set<string>();

  async restore(disk: Disk, backup: Backup, jobs: string[]) {
    const before = await Promise.all(jobs.map((job) => knownOf(disk, job)));
    await disk.restore(backup);
    for (const [index, job] of jobs.entries()) {
      const [was, is] = [before[index], await knownOf(disk, job)];
      if (was?.stored && !is.stored) this.jobs.add(job);
      if (was?.ran && !is.ran) this.runs.add(job);
      if (was?.refunds.some((refund) => !is.refunds.includes(refund))) this.refunds.add(job);
      if (is.token) this.claims.add(is.token);
    }
  }
}

function knownOf(disk: Disk, job: string) {
  return disk.inspect(async (tables) => {
    const record = (await tables.jobs.find(job))?.record;
    const payments = await tables.payments.ofJob(job);
    return {
      stored: Boolean(record),
      ran: record?.marks.some(([, , status]) => status === "claimed"),
      refunds: payments.flatMap(({ refund }) => refund ?? []),
      token: record && currentClaim(record)?.token,
    };
  });
}
