import { Argument, type Command } from "commander";
import { DAY, MINUTE } from "../base/clock.js";
import { httpUrl, oneOf, wholeNumber } from "../base/settings/formats.js";
import { command, group, parsedAs } from "./command.js";
import { addCustomerOptions } from "./customer.js";

export function mandateCommand(): Command {
  const load = (): Promise<typeof import("./mandate-actions.js")> => import("./mandate-actions.js");
  const minutes = parsedAs(wholeNumber(1, (365 * DAY) / MINUTE));
  const proposal = (): Argument => new Argument("<proposal>", "the id that `propose` printed");

  const example = 'openagents mandate propose my-new-action "queries=The quick brown fox" --cap 5000';
  const propose = addCustomerOptions(command("propose", "Ask POLICY_VOTERS to let this agent buy one job", example))
    .argument("<action>", "an action's name")
    .argument("[inputs...]", "name=value, as for `ask`; the proposal shows them to everyone")
    .requiredOption(
      "--cap <msats>",
      "the most to spend, data included",
      parsedAs(wholeNumber(1, Number.MAX_SAFE_INTEGER)),
    )
    .option("--data <url>", "an L402 endpoint that may be paid for data; may be repeated", addUrl)
    .option("--title <text>", "what the voters read first")
    .option("--closes <minutes>", "how long the poll is open", minutes, 60)
    .option("--deadline <minutes>", "how long after that the money may be spent", minutes, 60)
    .option("--sealed", "hide the ballots until the poll closes; needs DRAND_URL and tlock-js")
    .action(async (name, words, options) => (await load()).proposeMandate(name, words, options));

  const show = command("show", "Print a proposal, its tally and what it has spent", "openagents mandate show 3f9c…")
    .addArgument(proposal())
    .action(async (id, options) => (await load()).showMandate(id, options));

  const list = command("list", "List the proposals, newest first", "openagents mandate list").action(async (options) =>
    (await load()).listMandates(options),
  );

  const vote = command("vote", "Vote with the key in VOTER_SECRET_KEY", "openagents mandate vote 3f9c… yes")
    .addArgument(proposal())
    .argument("<choice>", "yes or no", parsedAs(oneOf(["yes", "no"])))
    .action(async (id, choice, options) => (await load()).voteOnMandate(id, choice, options));

  const run = command("run", "Wait for the vote, buy the job, and print its result", "openagents mandate run 3f9c…")
    .addArgument(proposal())
    .option("--deterministic", "plan without the model in MODEL_URL")
    .action(async (id, options) => (await load()).runMandate(id, options));

  const mandate = group("mandate", "Propose, vote on and run what an agent may spend", example);
  for (const one of [propose, list, show, vote, run]) mandate.addCommand(one);
  return mandate;
}

function addUrl(text: string, earlier: string[] = []): string[] {
  return [...earlier, parsedAs(httpUrl)(text)];
}
