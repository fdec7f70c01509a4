import { expect, onTestFinished, test } from "vitest";
import { KeywordsRunner } from "../../runners/keywords.js";
import { startNetwork } from "../../src/testing/index.js";
import { testPrograms } from "../e2e/stack.js";
import { MockModel } from "../support/mock-model.js";
import { COMMAND } from "../support/processes.js";
import { person } from "./rig.js";

test("the commands propose, vote and run with a live log, against a real pool", { timeout: 180_000 }, async () => {
  const network = await startNetwork();
  onTestFinished(() => network.close());
  await network.join([new KeywordsRunner()], { env: { PRICE_MSATS: "2000" } });
  const model = await MockModel.start('{"reasoning": "A \\u001b[2J fair price.", "amountIn": 2500, "minOut": 1}');
  const programs = testPrograms();
  const owner = person();
  const shared = { NOSTR_RELAYS: network.relay.url, POLICY_VOTERS: owner.pubkey };
  const nwc = network.nwc("customer");
  const policy = programs.spawn(COMMAND, ["policy"], { ...shared, POLICY_NWC: nwc, POLICY_PORT: "0" });
  const POLICY_URL = (await policy.line("The policy takes orders at")).split(" ").at(-1) as string;
  const agent = { ...shared, ...model.env, POLICY_URL, DATA_DIR: programs.dir() };

  const words = ["my-new-action", "queries=tea and tea", "k=1", "outputType=text/plain"];
  const proposed = await programs.command(["mandate", "propose", ...words, "--cap", "5000"], agent);
  expect(proposed.output).toMatch(/spend up to 5000 msats.*"my-new-action".*tea and tea/s);
  const id = proposed.stdout;
  const run = programs.spawn(COMMAND, ["mandate", "run", id], agent);
  await run.line(/^watch +"Buy my-new-action" needs 1 of 1 votes/);

  const vote = await programs.command(["mandate", "vote", id, "YES"], { ...shared, VOTER_SECRET_KEY: owner.secret });
  expect(vote.stdout).toBe("Voted yes.");
  expect(await run.exited, run.lines.join("\n")).toMatchObject({ code: 0 });
  expect(run.stdout).toEqual(["tea"]);
  const phases = run.lines.filter((line) => line !== "tea").map((line) => line.split(" ")[0]);
  expect([...new Set(phases)]).toEqual(["watch", "reveal", "data", "plan", "sign", "submit"]);
  expect(run.lines.join()).not.toContain("\u001b");
  expect(network.bank.balance("provider")).toBe(2000);

  const [shown, listed, holder] = await Promise.all([
    programs.command(["mandate", "show", id], { ...shared, POLICY_URL }),
    programs.command(["mandate", "list"], { ...shared, POLICY_URL }),
    programs.command(["mandate", "run", id], { ...agent, POLICY_NWC: nwc }),
  ]);
  expect(shown.stdout).toContain("It is approved. 1 have voted: 1 yes, 0 no.");
  for (const { stdout } of [shown, listed]) expect(stdout).toContain("It is executed, and has spent 2000 of 5000");
  expect(holder).toMatchObject({
    code: 1,
    output: expect.stringMatching(/^An agent must not hold POLICY_NWC\.[^\n]*$/),
  });
  expect(await policy.end()).toEqual({ code: 0, signal: null });
  expect(policy.lines.join()).toContain("Paid an order.");
  expect(policy.lines.join()).not.toContain(new URL(nwc).searchParams.get("secret"));
});
