import { constants } from "node:os";
import type { Command } from "commander";
import { SECOND } from "../base/clock.js";
import { messageOf, SetupError } from "../base/errors.js";
import { anyWholeNumber } from "../base/settings/formats.js";
import { describePrice } from "../client/actions.js";
import type { CallOptions, Client, Job, Spending } from "../client/index.js";
import { isRequestKind } from "../nip90/kinds.js";
import { isEncrypted } from "../nip90/request.js";
import { budgetOption, withBudget } from "./budget.js";
import { command, parsedAs, repeated } from "./command.js";
import { addCustomerOptions, type CustomerOptions, providerOption, timeoutOption, withClient } from "./customer.js";
import { checkOutput, outputOption, transferPrinter } from "./files.js";
import { followJob, printInvoice } from "./follow-job.js";
import { actionInput, type CommandLineInputs, plainInput, readFiles } from "./inputs.js";
import { type AskedJob, saveAskedJob } from "./job-records.js";
import { printProgress, printResult } from "./output.js";

const PUBLIC_NOTICE =
  "This request is public: anyone can read it and its result. To insist on encryption, add --encrypt.";

interface AskOptions extends CustomerOptions {
  file?: string[];
  output?: string;
  encrypt?: boolean;
  nip04?: boolean;
  timeout: number;
  budget: number;
  bid?: number;
  payByHand?: boolean;
  detach?: boolean;
}

export function askCommand(): Command {
  const example = 'openagents ask my-new-action "queries=The quick brown fox" k=2 --relay wss://relay.example.com';
  return addCustomerOptions(command("ask", "Have a provider run a job, and print its result", example))
    .argument("<action>", "an action's name, or a kind such as 5050 for a provider that has no template")
    .argument("[inputs...]", "name=value, repeated for a list; a bare text is the main input")
    .option("-f, --file <name=path>", "a file to send, or a text to read from one; - is stdin", repeated)
    .addOption(outputOption())
    .option("-e, --encrypt", "encrypt even if the provider does not announce that it can decrypt")
    .option("--no-encrypt", "send the request in clear, for anyone to read")
    .option("--nip04", "encrypt with NIP-04, for a provider that lacks NIP-44")
    .addOption(timeoutOption("when to give up"))
    .addOption(budgetOption())
    .option("--bid <msats>", "the price to offer; by default, the announced one", parsedAs(anyWholeNumber))
    .option("--pay-by-hand", "print each invoice with a QR code and wait, as is done on a terminal without --budget")
    .option("-d, --detach", "print the job's id and exit; `openagents result` gets the result")
    .action((name, words, options: AskOptions) => {
      if (options.payByHand && options.budget > 0)
        throw new SetupError("Give either --pay-by-hand or --budget, not both.");
      return withBudget(options.budget, (spending) => ask(name, words, options, spending));
    });
}

async function ask(name: string, words: string[], options: AskOptions, spending: Spending): Promise<void> {
  const provider = providerOption(options);
  await checkOutput(options.output);
  const given = { words, files: await readFiles(options.file ?? []) };
  const signal = abortOnSignal();
  const callOptions: CallOptions = {
    ...spending,
    signal,
    timeout: options.timeout * SECOND,
    encrypt: options.nip04 ? "nip04" : options.encrypt,
    bid: options.bid,
    onTransfer: transferPrinter(),
    onInvoice: options.payByHand || options.detach || process.stderr.isTTY ? printInvoice : undefined,
  };
  await withClient(options, async (client, relays) => {
    callOptions.beforeSend = (handle) => {
      record({ ...handle, action: name, relays }, options);
      if (!isEncrypted(handle.request) && options.encrypt !== false) printProgress(PUBLIC_NOTICE);
    };
    // A detached job is paid by `result`. Paying here could be cut short, and failing to would cancel the job.
    const job = await sendRequest(client, name, provider, given, { ...callOptions, detached: options.detach });
    if (options.detach) {
      printProgress(`Get the result, and pay any invoice, with: openagents result ${job.id}`);
      printResult(options, { job: job.id, provider: job.provider }, job.id);
      return;
    }
    printProgress(`Sent job ${job.id} to ${job.provider}.`);
    await followJob(job, options);
  }).catch((error: unknown) => {
    if (error !== signal.reason) throw error;
    printProgress("Cancelled.");
  });
}

/** Only a detached job depends on its record. Any other can still be run from a folder that cannot be written. */
function record(job: AskedJob, { detach }: AskOptions): void {
  try {
    saveAskedJob(job);
  } catch (error) {
    if (detach) throw error;
    printProgress(`\`openagents result\` will not find this job. ${messageOf(error)}`);
  }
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
  if (action.price) printProgress(`The announced price: ${describePrice(action.price)}.`);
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
