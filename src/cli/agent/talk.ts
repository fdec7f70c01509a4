import { createInterface } from "node:readline";
import { parseApprovalReply } from "../../agent/engine/approval.js";
import { DirectChat } from "../../agent/nostr/direct-chat.js";
import { SECOND } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import { readEnvironment, setting } from "../../base/settings/environment.js";
import { publicKey } from "../../base/settings/formats.js";
import { throwAsCallError } from "../../client/call-error.js";
import { relayList } from "../../relay-client/settings.js";
import type { CommonOptions } from "../command.js";
import { printResult } from "../output.js";
import { localAgentKey, ownerSecretKey } from "./keys.js";

/** How long `approve` waits for what the model makes of a result. An action may have none. */
const FOLLOW_UP_TIMEOUT = 15 * SECOND;

interface TalkOptions extends CommonOptions {
  agent?: string;
  /** In seconds. */
  timeout: number;
}

interface Conversation {
  send(text: string): Promise<void>;
  /** Prints and returns the agent's next message that starts like `start`, or nothing if none comes in time. */
  print(timeout: number, start?: RegExp): Promise<string | undefined>;
  /** Like `print`, with the command's time-out, but throws if nothing comes. */
  awaitAnswer(start?: RegExp): Promise<string>;
}

/** Sends one message and prints the answer or, without words, converses until the input ends. */
export function chat(words: string[], options: TalkOptions): Promise<void> {
  return withConversation(options, async ({ send, print, awaitAnswer }) => {
    if (words.length > 0) {
      await send(words.join(" "));
      await awaitAnswer();
      return;
    }
    let [typing, answered] = [true, true];
    const sendLines = async (): Promise<void> => {
      for await (const line of createInterface({ input: process.stdin })) {
        if (line.trim() === "") continue;
        answered = false;
        await send(line);
      }
      typing = false;
    };
    const printMessages = async (): Promise<void> => {
      while (typing) if (await print(SECOND / 4)) answered = true;
    };
    await Promise.all([sendLines(), printMessages()]);
    if (!answered) await awaitAnswer();
  });
}

export function answerApproval(verb: string, given: string, options: TalkOptions): Promise<void> {
  const id = parseApprovalReply(`${verb} ${given}`)?.id;
  if (!id) throw new SetupError("An action's id has 12 hexadecimal characters. `openagents agent status` shows them.");
  return withConversation(options, async ({ send, print, awaitAnswer }) => {
    await send(`${verb} ${id}`);
    const outcome = await awaitAnswer(new RegExp(`^(\\S+ \\(${id}\\):|No action ${id})`));
    const status = / \(\w+\): (\w+)/.exec(outcome)?.[1];
    if (status === "done") await print(FOLLOW_UP_TIMEOUT);
    if (status !== (verb === "approve" ? "done" : "refused")) process.exitCode = 1;
  });
}

async function withConversation(
  options: TalkOptions,
  work: (conversation: Conversation) => Promise<void>,
): Promise<void> {
  const env = readEnvironment();
  const agent = setting({ "--agent": options.agent }, "--agent", publicKey) ?? localAgentKey(env);
  const relays = setting(env, "NOSTR_RELAYS", relayList);
  if (!relays) throw new SetupError("Set NOSTR_RELAYS to the agent's relays.");
  const direct = await DirectChat.open(ownerSecretKey(env), relays).catch(throwAsCallError);
  const print: Conversation["print"] = async (timeout, start = /^/) => {
    const text = await direct.receive(({ pubkey, content }) => pubkey === agent && start.test(content), timeout);
    if (text !== undefined) printResult(options, { text }, text);
    return text;
  };
  const awaitAnswer: Conversation["awaitAnswer"] = async (start) => {
    const text = await print(options.timeout * SECOND, start);
    if (text !== undefined) return text;
    throw new SetupError(
      `The agent gave no answer within ${options.timeout} s. If it is stopped, it reads the message when it starts.`,
    );
  };
  const send = (text: string): Promise<void> => direct.send(agent, text).catch(throwAsCallError);
  await work({ send, print, awaitAnswer }).finally(() => direct.close());
}
