import type { Command } from "commander";
import { SECOND } from "../base/clock.js";
import { budgetOption, withBudget } from "./budget.js";
import { command } from "./command.js";
import { addRelayOption, type CustomerOptions, timeoutOption, withClient } from "./customer.js";
import { checkOutput, outputOption, transferPrinter } from "./files.js";
import { followJob, printInvoice } from "./follow-job.js";
import { formatTable, formatTime } from "./format.js";
import { findAskedJob, recentAskedJobs } from "./job-records.js";
import { printProgress, printResult } from "./output.js";

const LISTED_JOBS = 20;

interface ResultOptions extends CustomerOptions {
  timeout: number;
  budget: number;
  output?: string;
}

export function resultCommand(): Command {
  const description = "Wait for a job that `ask` sent, and print its result; or list the recent jobs";
  return addRelayOption(command("result", description, "openagents result 3fa9c2"))
    .argument("[id]", "the job's id, or the start of it")
    .addOption(timeoutOption("when to stop waiting; the job goes on"))
    .addOption(budgetOption())
    .addOption(outputOption())
    .action((id: string | undefined, options) => (id === undefined ? listJobs(options) : printJobResult(id, options)));
}

async function printJobResult(id: string, options: ResultOptions): Promise<void> {
  const asked = findAskedJob(id);
  await checkOutput(options.output);
  await withBudget(options.budget, (spending) =>
    withClient({ relay: options.relay ?? asked.relays }, async (client) => {
      const timeout = options.timeout * SECOND;
      await followJob(
        await client.resume(asked, { ...spending, timeout, onInvoice: printInvoice, onTransfer: transferPrinter() }),
        options,
      );
    }),
  );
}

function listJobs(options: CustomerOptions): void {
  const jobs = recentAskedJobs(LISTED_JOBS).map(({ request, provider, action }) => ({
    job: request.id,
    askedAt: formatTime(request.created_at * SECOND),
    action,
    provider,
  }));
  const rows = jobs.map(({ job, askedAt, action }) => [job, askedAt, action]);
  if (jobs.length === 0 && !options.json) printProgress("No job has been asked for with this DATA_DIR.");
  else printResult(options, jobs, formatTable([["JOB", "ASKED", "ACTION"], ...rows]));
}
