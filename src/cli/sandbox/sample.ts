import { sleep, systemClock } from "../../base/clock.js";
import { member, toText } from "../../base/json.js";
import { CallError, Client, type OfferedAction } from "../../client/index.js";
import { hasFile } from "../../template/file-socket.js";
import { isOnly, type Schema, schemaAt, schemaOf } from "../../template/schema.js";
import type { CommonOptions } from "../command.js";
import { actionInput, takesText } from "../inputs.js";
import { printProgress, printResult } from "../output.js";
import type { SandboxAddresses } from "./sandbox.js";

const SAMPLE_TEXT = "Nostr jobs go to a pool, and the pool hands jobs to nodes";
const POLL_INTERVAL = 50;
/** The sample job's budget in millisats. It is high enough for a runner that sets its own price. */
const PLAY_BUDGET = 1_000_000;

/** Waits for the node's first action to be announced, runs a sample job, and prints the command that runs another. */
export async function showSample(
  { relay, customer }: Pick<SandboxAddresses, "relay" | "customer">,
  options: CommonOptions,
  signal: AbortSignal,
): Promise<void> {
  const client = new Client({ relays: [relay], wallet: customer?.NWC });
  try {
    const action = await firstAnnouncedAction(client, signal);
    const { words, files } = sampleInput(action);
    const fileOptions = files.flatMap((name) => ["--file", `${name}=PATH`]);
    const settings = Object.entries(customer ?? {}).map(([name, value]) => `${name}=${quoted(value)}`);
    const budget = customer ? ["--budget", String(PLAY_BUDGET)] : [];
    // In clear, so that the author sees the job on the dashboard, and its errors in the log.
    const ask = [
      "npx",
      "openagents",
      "ask",
      action.name,
      ...words,
      ...fileOptions,
      "--no-encrypt",
      "--relay",
      relay,
      ...budget,
    ];
    const command = [...settings, ...ask.map(quoted)].join(" ");
    const outcome = files.length > 0 ? undefined : await trySampleJob(client, action, words, signal);
    const advice = outcome
      ? `${"result" in outcome ? `Result: ${outcome.result}` : `The sample job failed: ${outcome.error}`}\n\nSend another`
      : `${action.name} needs a file. Put its path in place of PATH, and send a job`;
    printResult(
      options,
      { relay, provider: action.provider, ...outcome, command },
      `\n${advice} from a second terminal, in this folder:\n\n${command}\n`,
    );
    printProgress("Ready. Ctrl-C stops everything.");
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    await client.close();
  }
}

async function firstAnnouncedAction(client: Client, signal: AbortSignal): Promise<OfferedAction> {
  for (;;) {
    const [action] = await client.actions({ signal });
    if (action) return action;
    await sleep(systemClock, POLL_INTERVAL, signal);
  }
}

/** Runs the sample job. A failure is only reported: the input was a guess, and the sandbox still works. */
async function trySampleJob(
  client: Client,
  action: OfferedAction,
  words: string[],
  signal: AbortSignal,
): Promise<{ result: string } | { error: string }> {
  printProgress(`Sending a sample job to ${action.name}.`);
  try {
    const job = await client.call(action, actionInput(action.sockets, { words, files: [] }), {
      encrypt: false,
      signal,
      budget: PLAY_BUDGET,
    });
    const { content } = await job.result();
    if (job.paid > 0) printProgress(`Paid ${job.paid} msats of play money.`);
    return { result: content };
  } catch (error) {
    if (error instanceof CallError) return { error: error.message };
    throw error;
  }
}

/**
 * Returns `name=value` arguments for an action: its sockets' examples, and guesses where a value is needed. A file cannot
 * be guessed, so `files` names the sockets that need one.
 */
function sampleInput({ sockets }: OfferedAction): { words: string[]; files: string[] } {
  const { properties = {}, required = [] } = schemaOf(sockets, "in");
  const words: string[] = [];
  const files: string[] = [];
  for (const [name, socket] of Object.entries(properties)) {
    const needed = socket.default === undefined && (takesText(socket) || required.includes(name));
    const value =
      member(member(sockets.in?.[name], "examples"), 0) ?? (needed && !hasFile(socket) ? guess(socket) : undefined);
    if (value !== undefined) words.push(`${name}=${toText(value)}`);
    else if (hasFile(socket) && required.includes(name)) files.push(name);
  }
  return { words, files };
}

function guess(socket: Schema): unknown {
  if (isOnly("array", socket)) return guess(schemaAt(socket, 0));
  if (socket.enum) return member(socket.enum, 0);
  if (isOnly("boolean", socket)) return true;
  if (isOnly("object", socket)) return {};
  return isOnly("string", socket) ? SAMPLE_TEXT : (member(socket, "minimum") ?? 1);
}

/** Quotes a word for a shell. It prefers double quotes, since Windows' cmd has no single ones. */
function quoted(word: string): string {
  if (/^[\w=:/.-]+$/.test(word)) return word;
  return /["$`\\!]/.test(word) ? `'${word.replaceAll("'", "'\\''")}'` : `"${word}"`;
}
