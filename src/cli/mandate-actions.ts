import { agentSettings } from "../agent/core/options.js";
import { MINUTE, systemClock } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { readEnvironment, setting } from "../base/settings/environment.js";
import { secretKey } from "../base/settings/formats.js";
import { secretKeySigner } from "../client/keys.js";
import type { AgentLog } from "../mandate/log-bus.js";
import { type Mandate, pollOf } from "../mandate/mandate.js";
import { fetchReport, type MandateReport } from "../mandate/order.js";
import { type Choice, Polls, type PollsOptions } from "../mandate/polls.js";
import { purchaseOf } from "../mandate/purchase.js";
import { electorateOf, policyAddress } from "../mandate/settings.js";
import type { CommonOptions } from "./command.js";
import { type CustomerOptions, providerOption, withClient } from "./customer.js";
import { escapeLine, formatTime } from "./format.js";
import { actionInput } from "./inputs.js";
import { printProgress, printResult } from "./output.js";

interface ProposeOptions extends CustomerOptions {
  cap: number;
  data?: string[];
  title?: string;
  closes: number;
  deadline: number;
  sealed?: boolean;
}

export async function proposeMandate(name: string, words: string[], options: ProposeOptions): Promise<void> {
  const { cap, data = [], title = `Buy ${name}`, sealed, relay: relays } = options;
  const env = readEnvironment();
  const electorate = electorateOf(env);
  const provider = providerOption(options);
  await withClient(options, async (client) => {
    const action = await client.find(name, { providers: provider ? [provider] : undefined });
    const job = purchaseOf(action, actionInput(action.sockets, { words, files: [] }));
    const signer = secretKeySigner(agentSettings({ env, relays }).privateKey);
    const endsAt = systemClock.now() + options.closes * MINUTE;
    const times = { endsAt, deadline: endsAt + options.deadline * MINUTE };
    const terms = { title, job, sellers: data.map((url) => ({ url })), cap, sealed, ...electorate, ...times };
    await withPolls({ env, relays, signer }, async (polls) => {
      const mandate = await polls.propose({ ...terms, agent: await signer.getPublicKey() }, signer);
      printProgress(questionOf(mandate));
      printResult(options, mandate, mandate.id);
    });
  });
}

export function showMandate(id: string, options: CommonOptions): Promise<void> {
  return withPolls({}, async (polls) => {
    const state = await stateOf(polls, await polls.read(id));
    const { tally, payments = [], executed, spent, ...mandate } = state;
    const { status, cast, yes, no } = tally;
    const votes = mandate.sealed && status === "open" ? "sealed" : `${yes} yes, ${no} no`;
    const lines = [
      questionOf(mandate),
      `It is ${status}. ${cast} have voted: ${votes}.`,
      describeSpending(state),
      ...payments.map(({ payee, msats, hash }) => `Paid ${msats} msats to ${escapeLine(payee)}, by payment ${hash}.`),
    ];
    printResult(options, state, lines.join("\n"));
  });
}

/** Lists the proposals that are put to POLICY_VOTERS or, without that setting, those that this agent has made. */
export function listMandates(options: CommonOptions): Promise<void> {
  const env = readEnvironment();
  return withPolls({ env }, async (polls) => {
    const voters = env.POLICY_VOTERS?.trim() && electorateOf(env).voters.join();
    const mandates = voters
      ? (await polls.list()).filter((mandate) => mandate.voters.join() === voters)
      : await polls.list([await secretKeySigner(agentSettings({ env }).privateKey).getPublicKey()]);
    const states: MandateState[] = [];
    for (const mandate of mandates) states.push(await stateOf(polls, mandate));
    const lines = states.map(
      (one) => `${one.id}  ${one.tally.status.padEnd(8)}  ${one.title}\n  ${describeSpending(one)}`,
    );
    printResult(options, states, lines.join("\n") || "There are no proposals.");
  });
}

type MandateState = Mandate & Pick<MandateReport, "tally"> & Partial<MandateReport>;

/** The policy's count is the one that holds. The relays' is shown where the policy cannot be reached. */
async function stateOf(polls: Polls, mandate: Mandate): Promise<MandateState> {
  const report = await fetchReport(policyAddress(readEnvironment()), mandate.id);
  return { ...mandate, ...(report ?? { tally: await polls.count(mandate) }) };
}

function describeSpending({ executed, spent, cap }: MandateState): string {
  if (spent === undefined) return "What it has spent is unknown: the policy in POLICY_URL gave no report.";
  return `It is ${executed ? "" : "not "}executed, and has spent ${spent} of ${cap} msats.`;
}

export function voteOnMandate(id: string, choice: Choice, options: CommonOptions): Promise<void> {
  const key = setting(readEnvironment(), "VOTER_SECRET_KEY", secretKey);
  if (!key) throw new SetupError("VOTER_SECRET_KEY is not set. Set it to the secret key of one of the voters.");
  const signer = secretKeySigner(key);
  return withPolls({ signer }, async (polls) => {
    const mandate = await polls.read(id);
    printProgress(questionOf(mandate));
    const ballot = await polls.vote(mandate, choice, signer);
    printResult(options, { ballot: ballot.id, choice }, `Voted ${choice}.`);
  });
}

interface RunCommandOptions extends CommonOptions {
  deterministic?: boolean;
  data?: string;
}

export async function runMandate(id: string, options: RunCommandOptions): Promise<void> {
  const { AgentRunner } = await import("../mandate/runner.js");
  const runner = new AgentRunner({ useDeterministicPlanner: options.deterministic, premiumDataUrl: options.data });
  const result = await withLiveLog(options, (onLog) => runner.run(id, onLog));
  printResult(options, result, result.content);
}

export async function runSwap(
  id: string,
  options: RunCommandOptions,
  print: (options: CommonOptions, value: object, text: string) => void,
): Promise<void> {
  const { AgentRunner } = await import("../mandate/runner.js");
  const govVaultId = readEnvironment().CHAIN_GOV_VAULT;
  if (!govVaultId) throw new SetupError("CHAIN_GOV_VAULT is not set. Set it as `mandate deploy` printed it.");
  const runner = new AgentRunner({
    govVaultId,
    useDeterministicPlanner: options.deterministic,
    premiumDataUrl: options.data,
  });
  const result = await withLiveLog(options, (onLog) => runner.run(id, onLog));
  print(options, result, result.txHash);
}

/** Prints a run's log to stderr as it happens. */
function withLiveLog<Result>(
  { json }: CommonOptions,
  run: (onLog: (log: AgentLog) => void) => Promise<Result>,
): Promise<Result> {
  let midLine = false;
  const printLog = (log: AgentLog): void => {
    const start = midLine && log.delta ? "" : `${midLine ? "\n" : ""}${log.phase.padEnd(6)}  `;
    midLine = log.delta === true;
    process.stderr.write(`${start}${escapeLine(log.message)}${midLine ? "" : "\n"}`);
  };
  return run(json ? (log) => printProgress(JSON.stringify(log)) : printLog).finally(() => midLine && printProgress(""));
}

async function withPolls(options: PollsOptions, work: (polls: Polls) => Promise<void>): Promise<void> {
  const polls = new Polls(options);
  await work(polls).finally(() => polls.close());
}

function questionOf({ id: _id, ...terms }: Mandate): string {
  const { quorum, voters, endsAt } = terms;
  const lines = pollOf(terms).content.split("\n").map(escapeLine);
  return [...lines, `It needs ${quorum} of ${voters.length} votes by ${formatTime(endsAt)}.`].join("\n");
}
