import { constants } from "node:os";
import type { Command } from "commander";
import { DAY, SECOND } from "../base/clock.js";
import { SetupError } from "../base/errors.js";
import { TIMING } from "../base/limits.js";
import { wholeNumber } from "../base/settings/formats.js";
import type { CallOptions, Client, Job, Spending } from "../client/index.js";
import { isRequestKind } from "../nip90/kinds.js";
import { budgetOption, withBudget } from "./budget.js";
import { command, parsedAs } from "./command.js";
import { addCustomerOptions, type CustomerOptions, providerOption, withClient } from "./customer.js";
import { actionInput, type CommandLineInputs, plainInput, readFiles } from "./inputs.js";
import { printProgress, printResult } from "./output.js";

interface AskOptions extends CustomerOptions {
  file?: string[];
  encrypt?: boolean;
  nip04?: boolean;
  timeout: number;
  budget: number;
}

export function askCommand(): Command {
  const example = 'openagents ask my-new-action "queries=The quick brown fox" k=2 --relay wss://relay.example.com';
  return addCustomerOptions(command("ask", "Have a provider run a job, and print its result", example))
    .argument("<action>", "an action's name, or a kind such as 5050 for a provider that has no template")
    .argument("[inputs...]", "name=value, repeated for a list; a bare text is the main input")
    .option("-f, --file <name=path>", "an input read from a file, or from stdin for -", append)
    .option("-e, --encrypt", "hide the input and the answers from relays")
    .option("--nip04", "encrypt with NIP-04, for a provider that lacks NIP-44")
    .option("-t, --timeout <seconds>", "when to give up", parsedAs(wholeNumber(1, DAY / SECOND)), TIMING.run / SECOND)
    .addOption(budgetOption())
    .action((name, words, options) => withBudget(options.budget, (spending) => ask(name, words, options, spending)));
}

async function ask(name: string, words: string[], options: AskOptions, spending: Spending): Promise<void> {
  const provider = providerOption(options);
  const given = { words, files: await readFiles(options.file ?? []) };
  const signal = abortOnSignal();
  const callOptions: CallOptions = {
    ...spending,
    signal,
    timeout: options.timeout * SECOND,
    encrypt: options.nip04 ? "nip04" : options.encrypt,
  };
  await withClient(options, async (client) => {
    const job = await sendRequest(client, name, provider, given, callOptions);
    printProgress(`Sent job ${job.id} to ${job.provider}.`);
    for await (const { status, text } of job.feedback()) {
      // These two statuses end the job, and `job.result()` reports them below.
      if (status !== "error" && status !== "success") printProgress(text ? `${status}: ${text}` : status);
    }
    if (job.paid > 0) printProgress(`Paid ${job.paid} msats.`);
    const { content, charge, unpaid } = await job.result();
    if (unpaid) printProgress(unpaid);
    printResult(
      options,
      { job: job.id, provider: job.provider, content, paid: job.paid || undefined, charge, unpaid },
      content,
    );
  }).catch((error: unknown) => {
    if (error !== signal.reason) throw error;
    printProgress("Cancelled.");
  });
}

async function sendRequest(
  client: Client,
  name: string,
  provider: string | undefined,
  given: CommandLineInputs,
  callOptions: CallOptions,
): Promise<Job> {
  if (isRequestKind(Number(name))) {
    if (!provider) throw new SetupError(`Name a --provider for kind ${name}. \`openagents discover\` lists them.`);
    return client.request({ provider, kind: Number(name), ...plainInput(given) }, callOptions);
  }
  const action = await client.find(name, { providers: provider ? [provider] : undefined, signal: callOptions.signal });
  return client.call(action, actionInput(action.sockets, given), callOptions);
}

/**
 * Returns a signal that aborts on SIGINT or SIGTERM. The process keeps running long enough to cancel the job with the
 * provider, and then exits with the code that a shell expects.
 */
function abortOnSignal(): AbortSignal {
  const interrupted = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"] as const) {
    process.on(name, () => {
      process.exitCode = 128 + constants.signals[name];
      interrupted.abort();
    });
  }
  return interrupted.signal;
}

function append(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
