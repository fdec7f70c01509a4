import { Argument, type Command } from "commander";
import { DAY, MINUTE } from "../base/clock.js";
import { httpUrl, listOf, oneOf, text, wholeNumber } from "../base/settings/formats.js";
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
    .action(async (id, options) =>
      onChain(id) ? (await loadChainActions()).show(id, options) : (await load()).showMandate(id, options),
    );

  const list = command("list", "List the proposals, newest first", "openagents mandate list")
    .option("--chain", "list those of the vault in CHAIN_GOV_VAULT")
    .action(async (options) =>
      options.chain ? (await loadChainActions()).list(options) : (await load()).listMandates(options),
    );

  const vote = command("vote", "Vote with the key in VOTER_SECRET_KEY", "openagents mandate vote 3f9c… yes")
    .addArgument(proposal())
    .argument("<choice>", "yes or no", parsedAs(oneOf(["yes", "no"])))
    .action(async (id, choice, options) =>
      onChain(id)
        ? (await loadChainActions()).vote(id, choice, options)
        : (await load()).voteOnMandate(id, choice, options),
    );

  const run = command(
    "run",
    "Wait for the vote, buy the job or make the swap, and print the result",
    "openagents mandate run 3f9c…",
  )
    .addArgument(proposal())
    .option("--deterministic", "plan without the model in MODEL_URL")
    .option("--data <url>", "the endpoint to buy data from; on a chain, by x402", parsedAs(httpUrl))
    .action(async (id, options) =>
      onChain(id)
        ? (await load()).runSwap(id, options, (await loadChainActions()).printChainResult)
        : (await load()).runMandate(id, options),
    );

  const address = command(
    "address",
    "Print the address of this agent's session key on a chain",
    "openagents mandate address",
  ).action(async (options) => (await loadChainActions()).printAddress(options));

  const deploy = command(
    "deploy",
    "Deploy the contracts on a chain, owned by CHAIN_OWNER_KEY",
    "openagents mandate deploy --voters 0x…,0x… --session 0x… --treasury 0x… --router 0x…",
  )
    .requiredOption("--voters <addresses>", "who may vote", parsedAs(listOf(text)))
    .option("--quorum <count>", "how many must vote yes; by default, more than half", parsedAs(wholeNumber(1, 1000)))
    .requiredOption("--session <address>", "what `mandate address` prints for the agent")
    .requiredOption("--treasury <address>", "who receives what swaps buy")
    .requiredOption("--router <address>", "a Uniswap v2 router")
    .action(async (options) => (await loadChainActions()).deploy(options));

  const proposeSwap = command(
    "propose-swap",
    "Ask a chain's voters to let the agent make one swap",
    "openagents mandate propose-swap --sell 0x… --buy 0x… --cap 100 --floor 1.9",
  )
    .requiredOption("--sell <token>", "the address of the token to sell")
    .requiredOption("--buy <token>", "the address of the token to buy")
    .requiredOption("--cap <tokens>", "the most to spend, data included")
    .requiredOption("--floor <rate>", "the least to get for each token sold")
    .option("--data-seller <address>", "who may be paid for data")
    .option("--data-cap <tokens>", "the most that data may cost")
    .option("--closes <minutes>", "how long the vote is open", minutes, 60)
    .option("--deadline <minutes>", "how long after that the swap may be made", minutes, 60)
    .option("--sealed", "hide the ballots until the vote ends; needs DRAND_URL and tlock-js")
    .action(async (options) => (await loadChainActions()).proposeSwap(options));

  const close = command(
    "close",
    "Reveal the ballots of a vote on a chain, and fix its verdict",
    "openagents mandate close 1",
  )
    .addArgument(proposal())
    .action(async (id, options) => (await loadChainActions()).close(id, options));

  const revoke = command(
    "revoke",
    "Revoke the session key on a chain, with CHAIN_OWNER_KEY",
    "openagents mandate revoke",
  ).action(async (options) => (await loadChainActions()).revoke(options));

  const withdraw = command(
    "withdraw",
    "Take a token back from the policy, with CHAIN_OWNER_KEY",
    "openagents mandate withdraw 0x…",
  )
    .argument("<token>", "the token's address")
    .action(async (token, options) => (await loadChainActions()).withdraw(token, options));

  const mandate = group("mandate", "Propose, vote on and run what an agent may spend", example);
  for (const one of [propose, list, show, vote, run, address, deploy, proposeSwap, close, revoke, withdraw])
    mandate.addCommand(one);
  return mandate;
}

/** A chain numbers its proposals. A poll's id is 64 hex digits. */
function onChain(id: string): boolean {
  return /^\d{1,30}$/.test(id.trim());
}

async function loadChainActions(): Promise<typeof import("./mandate-chain.js")> {
  await (await import("../mandate/chain/connect.js")).loadChain();
  return import("./mandate-chain.js");
}

function addUrl(url: string, earlier: string[] = []): string[] {
  return [...earlier, parsedAs(httpUrl)(url)];
}
