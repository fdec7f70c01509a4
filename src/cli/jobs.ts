import type { Command } from "commander";
import { anyWholeNumber, oneOf } from "../base/settings/formats.js";
import { type JobDetail, type JobQuery, type JobSummary, STATE_FILTERS } from "../pool/admin/admin.js";
import { pageSize } from "../pool/admin/arguments.js";
import { type CommonOptions, command, group, parsedAs } from "./command.js";
import { withPool } from "./find-pool.js";
import { formatTable, formatTime } from "./format.js";
import { printProgress, printResult } from "./output.js";

const SHORT_ID_LENGTH = 12;

export function jobsCommand(): Command {
  return group("jobs", "List, show, cancel and retry the jobs of a running pool", "openagents jobs list --state error")
    .addCommand(
      command("list", "List jobs, the newest first", "openagents jobs list --state error --runner shout")
        .option("-s, --state <state>", STATE_FILTERS.join(", "), parsedAs(oneOf(STATE_FILTERS)))
        .option("--runner <name>", "only those that this runner took")
        .option("--customer <key>", "only this customer's, by npub, hex key or its start")
        .option("--id <start>", "only those whose id starts so")
        .option("-n, --limit <count>", "how many to list (default: 50)", parsedAs(pageSize))
        .option("--before <number>", "go on from the page before, which gives this number", parsedAs(anyWholeNumber))
        .action(list),
      { isDefault: true },
    )
    .addCommand(singleJobCommand("show", "job", "Show a job with its timeline", describe))
    .addCommand(singleJobCommand("cancel", "cancel", "Cancel a job that has not ended", ({ id }) => `Cancelled ${id}.`))
    .addCommand(
      singleJobCommand(
        "retry",
        "retry",
        "Run a failed, expired or cancelled job again",
        ({ id, state }) => `${id} is ${state}.`,
      ),
    );
}

function singleJobCommand(
  name: string,
  method: "job" | "cancel" | "retry",
  about: string,
  text: (job: JobDetail) => string,
): Command {
  return command(name, about, `openagents jobs ${name} 3fa9c1d27b04`)
    .argument("<id>", "the job's id, or its start")
    .action((id: string, options: CommonOptions) =>
      withPool(async ({ admin }) => {
        const job = await admin[method](id);
        printResult(options, job, text(job));
      }),
    );
}

function list({ json, ...query }: CommonOptions & JobQuery): Promise<void> {
  return withPool(async ({ admin }) => {
    const page = await admin.jobs(query);
    const head = ["ID", "RECEIVED", "STATE", "TOOK", "KIND", "CUSTOMER", "RUNNER"];
    if (page.jobs.length > 0 || json) printResult({ json }, page, formatTable([head, ...page.jobs.map(rowOf)]));
    else printProgress("No job matches.");
    if (page.next && !json) printProgress(`For older ones, add --before ${page.next}.`);
  });
}

function rowOf(job: JobSummary): string[] {
  const { id, receivedAt, retriedAt, finishedAt, state, kind, customer, runner = "" } = job;
  const took = finishedAt === undefined ? "" : `${finishedAt - (retriedAt ?? receivedAt)} ms`;
  return [
    id.slice(0, SHORT_ID_LENGTH),
    formatTime(receivedAt),
    state,
    took,
    String(kind),
    customer.slice(0, SHORT_ID_LENGTH),
    runner,
  ];
}

function describe(job: JobDetail): string {
  const { content, omitted } = job;
  const facts = [
    ["job", job.id],
    ["state", job.state],
    ["kind", String(job.kind)],
    ["customer", job.customer],
    ["runner", job.runner],
    ["node", job.node],
    ["expires", job.finishedAt ? "" : formatTime(job.expiresAt)],
    ["content", content ? "" : "encrypted, and not shown"],
    ...(content?.input.map(({ type, data, ref }) => ["input", `${type}: ${ref ?? data}`]) ?? []),
    ...(content?.param.map(({ key, value }) => ["param", `${key}: ${value.join(", ")}`]) ?? []),
    [job.state === "result" || job.state === "delivering" ? "result" : "told", content?.answer],
    ["cause", content?.cause],
    ...job.payments.map(({ msats, state, reason }) => [
      "payment",
      `${msats} msats, ${state}${reason ? `. ${reason}` : ""}`,
    ]),
  ].flatMap(([name = "", value]) => (value ? [[name, value]] : []));
  const timeline = job.timeline.map(({ time, event, state = "", runner, node }) => [
    formatTime(time),
    event,
    state,
    node ? `${runner} on node ${node}` : "",
  ]);
  const note = omitted > 0 ? `\n${omitted} entries in the middle are left out.` : "";
  return `${formatTable(facts)}\n\n${formatTable(timeline)}${note}`;
}
