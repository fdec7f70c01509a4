import { randomInt } from "node:crypto";
import { writeFileSync } from "node:fs";
import { Command, InvalidArgumentError, Option } from "commander";
import { WALLET_DIALECTS } from "../../src/testing/play-wallet/index.js";
import { type ChaosOptions, explain, runChaos } from "./chaos.js";

const atLeast = (least: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
};

const given = new Command("npm run chaos --")
  .description(
    "Kills real pools and nodes and drops their relays and wallet under load, then counts every outcome and sat.",
  )
  .option("--jobs <count>", "requests to send", atLeast(1), 10_000)
  .option("--faults <count>", "kills, freezes and outages", atLeast(1), 200)
  .option("--pools <count>", "pool processes; more than one implies --postgres", atLeast(1), 1)
  .option("--postgres", "use a throw-away PostgreSQL server, and crash that too", false)
  .addOption(
    new Option("--wallet <dialect>", "what the play wallet speaks").choices(WALLET_DIALECTS).default("standard"),
  )
  .option("--seed <number>", "decides the requests and the faults (default: a new one)", atLeast(0))
  .option("--history <file>", "write all that happened to this file")
  .parse()
  .opts<ChaosOptions & { history?: string }>();
const options = { ...given, seed: given.seed ?? randomInt(1e6), postgres: given.postgres || given.pools > 1 };
const { jobs, faults, pools, postgres, seed } = options;

const interruption = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => interruption.abort());

const startedAt = Date.now();
const seconds = () => Math.round((Date.now() - startedAt) / 1000);

console.log(`Seed ${seed}: ${jobs} jobs, ${faults} faults, ${pools} × pool on ${postgres ? "PostgreSQL" : "SQLite"}`);
try {
  const { struck, givenUp, payments, refunds, breaches, crashes, history } = await runChaos({
    ...options,
    signal: interruption.signal,
    progress(state) {
      const money = state.unsettled === undefined ? "" : `, ${state.unsettled} payments and refunds to settle`;
      console.log(`${seconds()} s: ${state.faults} faults, ${state.sent} sent, ${state.answered} answered${money}`);
    },
  });
  const list = (counts: Record<string, number>) =>
    Object.entries(counts)
      .map(([name, count]) => `${count} ${name}`)
      .join(", ");
  const counts = Object.fromEntries(Object.entries(breaches).map(([name, cases]) => [name, cases.length]));
  if (given.history) writeFileSync(given.history, `${history}\n`);
  process.stdout.write(explain(breaches, history));
  for (const crash of crashes) console.log(`A program ended by itself:\n${crash}\n`);
  console.log(`Faults: ${list(struck)}`);
  console.log(
    `${jobs} jobs, ${payments} payments and ${refunds} refunds in ${seconds()} s: ${list(counts)}; ${givenUp} given up after losing three nodes`,
  );
  if (crashes.length > 0 || Object.values(counts).some(Boolean)) process.exitCode = 1;
} catch (error) {
  if (!interruption.signal.aborted) throw error;
  process.exitCode = 130;
}
