import { renderUnicodeCompact } from "uqr";
import type { InvoiceToShow, Job } from "../client/index.js";
import type { CommonOptions } from "./command.js";
import { saveResult } from "./files.js";
import { formatTime } from "./format.js";
import { printProgress, printResult } from "./output.js";

/** Prints a job's feedback on stderr as it comes, and then its result on stdout. Throws if the job fails. */
export async function followJob(job: Job, options: CommonOptions & { output?: string }): Promise<void> {
  for await (const { status, text } of job.feedback()) {
    // These two statuses end the job, and `job.result()` reports them below.
    if (status !== "error" && status !== "success") printProgress(text ? `${status}: ${text}` : status);
  }
  if (job.paid > 0) printProgress(`Paid ${job.paid} msats.`);
  await printRefund(job);
  const result = await job.result();
  const { content, file, charge, unpaid } = result;
  if (unpaid) printProgress(unpaid);
  if (unpaid && charge?.bolt11 && !shown.has(job.id)) printProgress(`Its invoice is ${charge.bolt11}`);
  // With --json, stdout is for the report, so a file is fetched only if it has somewhere else to go.
  const saves = options.json ? ![undefined, "-"].includes(options.output) : file || options.output !== undefined;
  // A file that cannot be fetched has its refund claimed.
  const path = saves ? await saveResult(result, options.output).finally(() => printRefund(job)) : undefined;
  if (path) printProgress(`Saved the result to ${path}.`);
  if (saves && !options.json) return;
  const described = file && { link: file.toJSON(), type: file.type, size: file.size };
  printResult(
    options,
    {
      job: job.id,
      provider: job.provider,
      content,
      file: described,
      path,
      paid: job.paid || undefined,
      charge,
      unpaid,
    },
    content,
  );
}

async function printRefund(job: Job): Promise<void> {
  const refund = await job.refund();
  if (refund) printProgress(refund.message);
  if (refund?.state === "unclaimed")
    printProgress(`To claim it, run: openagents claim ${job.id.slice(0, 12)} --to ADDRESS`);
}

/** The jobs for which `printInvoice` has printed an invoice. */
const shown = new Set<string>();

/** Prints an invoice and its QR code on stderr, to be paid from any Lightning wallet. */
export function printInvoice({ job, bolt11, msats, expiresAt, mayBePaid }: InvoiceToShow): void {
  shown.add(job);
  const pay = mayBePaid ? "Unless you have already done so, pay" : "Pay";
  // Upper case makes a smaller QR code.
  printProgress(renderUnicodeCompact(`lightning:${bolt11}`.toUpperCase(), { border: 2 }));
  printProgress(`${pay} ${msats / 1000} sats from any Lightning wallet, before ${formatTime(expiresAt)}:\n${bolt11}`);
}
