import type { Command } from "commander";
import { wholeNumber } from "../base/settings/formats.js";
import { command, group, parsedAs } from "./command.js";
import { timeoutOption } from "./customer.js";

export function agentCommand(): Command {
  const watch = (): Promise<typeof import("./agent/watch.js")> => import("./agent/watch.js");
  const talk = (): Promise<typeof import("./agent/talk.js")> => import("./agent/talk.js");
  const asOwner = (name: string, description: string, example: string): Command =>
    command(name, description, example)
      .option("--agent <key>", "the agent's npub or hex key; by default, that of the agent in DATA_DIR")
      .addOption(timeoutOption("how long to wait for an answer"));

  const example = "openagents agent run agent.json5";
  const run = command("run", "Start the agent that a file describes, until Ctrl-C or SIGTERM", example)
    .argument("[file]", "its name, instructions, tools, channels and budget", "agent.json5")
    .action(async (file, options) => (await import("./agent/run.js")).runAgent(file, options));

  const status = command("status", "Show its budget and the approvals that wait", "openagents agent status").action(
    async (options) => (await watch()).showStatus(options),
  );

  const log = command("log", "Show what it did and spent, newest first", "openagents agent log -n 5")
    .option("-n, --limit <count>", "how many actions to show", parsedAs(wholeNumber(1, 10_000)), 20)
    .action(async (options) => (await watch()).showLog(options));

  const chat = asOwner("chat", "Talk to it as its owner", 'openagents agent chat "What can you do?"')
    .argument("[message...]", "one message; without it, each line of the input is one")
    .action(async (words, options) => (await talk()).chat(words, options));

  const answers = ["approve", "refuse"].map((verb) =>
    asOwner(verb, `Answer "${verb}" to an action that waits`, `openagents agent ${verb} 3fa9c2d41b07`)
      .argument("<id>", "the id that `status` shows")
      .action(async (id, options) => (await talk()).answerApproval(verb, id, options)),
  );

  const agent = group("agent", "Run, watch and talk to an agent, with no code", example);
  for (const one of [run, status, log, chat, ...answers]) agent.addCommand(one);
  return agent;
}
