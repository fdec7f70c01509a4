import { type Command, Option } from "commander";
import type { Admin, PaymentQuery, PaymentTotals, PaymentView } from "../pool/admin/admin.js";
import { type CommonOptions, command } from "./command.js";
import { withPool } from "./find-pool.js";
import { csvRow, formatTable, formatTime } from "./format.js";
import { printProgress, printResult } from "./output.js";

const STATES = ["earned", "held", "owed", "refunded"] as const;
const COLUMNS = ["state", "msats", "runner", "customer", "job", "hash", "wallet", "reason"] as const;

export function earningsCommand(): Command {
  return command(
    "earnings",
    "Show what a running pool has earned, by runner and by day, and what it owes",
    "openagents earnings --csv > payments.csv",
  )
    .addOption(new Option("--csv", "print every payment as CSV").conflicts("json"))
    .action((options: CommonOptions & { csv?: boolean }) =>
      withPool(({ admin }) => (options.csv ? printCsv(admin) : printTotals(admin, options))),
    );
}

/** Yields every payment that matches, reading one page at a time. */
export async function* eachPayment(admin: Admin, query: PaymentQuery = {}): AsyncIterable<PaymentView> {
  let after: PaymentQuery["after"];
  do {
    const page = await admin.payments({ ...query, after });
    yield* page.payments;
    after = page.next;
  } while (after);
}

async function printCsv(admin: Admin): Promise<void> {
  const print = (cells: (string | number)[]): void => printResult({}, cells, csvRow(cells));
  print(["time", ...COLUMNS]);
  for await (const payment of eachPayment(admin))
    print([formatTime(payment.time), ...COLUMNS.map((column) => payment[column] ?? "")]);
}

async function printTotals(admin: Admin, options: CommonOptions): Promise<void> {
  const earnings = await admin.earnings();
  const debts: PaymentView[] = [];
  for await (const debt of eachPayment(admin, { state: "owed" })) debts.push(debt);
  const head = (name: string): string[] => [name, ...STATES.map((state) => state.toUpperCase())];
  const row = (name: string, totals: PaymentTotals): string[] => [
    name,
    ...STATES.map((state) => String(totals[state])),
  ];
  const tables = [
    [head("MSATS"), row("total", earnings.total)],
    [head("RUNNER"), ...earnings.byRunner.map((totals) => row(totals.runner, totals))],
    [head("DAY (UTC)"), ...earnings.byDay.map((totals) => row(totals.day, totals))],
    [
      ["OWED FOR JOB", "MSATS", "CUSTOMER", "WHY"],
      ...debts.map(({ job, msats, customer, reason = "" }) => [job.slice(0, 12), String(msats), customer, reason]),
    ],
  ].filter((rows) => rows.length > 1);
  printResult(options, { ...earnings, debts }, tables.map(formatTable).join("\n\n"));
  if (debts.length > 0 && !options.json) printProgress("`openagents refund` pays back what is owed.");
}
