import { parseEther, zeroAddress } from "viem";
import { expect, test } from "vitest";
import { AGENT_POLICY } from "../../../src/mandate/chain/contracts/artifacts.js";
import { testPrograms } from "../../e2e/stack.js";
import { useChain } from "./rig.js";

const openRig = useChain();

test("the example goes from a proposal to a swap", { timeout: 180_000 }, async () => {
  const program = testPrograms().spawn("dist/examples/chain/swap.js");
  expect(await program.exited, program.lines.join("\n")).toEqual({ code: 0, signal: null });
  expect(program.stdout.slice(-2)).toEqual([
    "Spent 100 USD, of which the seller got 0.5.",
    expect.stringMatching(/^The treasury holds 198\.\d+ GOLD\.$/),
  ]);
});

test("an agent that is killed in every phase pays once and swaps once", { timeout: 180_000 }, async () => {
  const rig = await openRig();
  const id = await rig.approved();
  const config = { ...rig.config, premiumDataUrl: await rig.startSeller(rig.seller.address, 5n) };
  const taken = [];
  for (const phase of ["watch", "reveal", "data", "plan", "sign", "submit"]) {
    const program = rig.programs.spawn("test/mandate/chain/doomed-swap.js", [
      JSON.stringify(config),
      String(id),
      phase,
    ]);
    expect(await program.exited, program.lines.join("\n")).toMatchObject({ signal: "SIGKILL" });
    taken.push(await rig.taken());
  }
  await rig.runner(config).run(id);
  expect([...taken, await rig.taken()]).toEqual([0n, 0n, 5n, 5n, 5n, parseEther("100"), parseEther("100")]);
});

test("the commands deploy, propose, show, vote, close, run, revoke and withdraw", { timeout: 300_000 }, async () => {
  const { programs, config, owner, agent, voters, router, usd, gold, give, balanceOf, client } = await openRig();
  const env: Record<string, string> = {
    ...config.env,
    CHAIN_RPC_URL: config.rpcUrl,
    CHAIN_NETWORK: config.networkPassphrase,
    AGENT_SECRET_KEY: agent.key.slice(2),
  };
  const mandate = async (words: string, keys = {}) => {
    const { code, output, stdout } = await programs.command(["mandate", ...words.split(" ")], { ...env, ...keys });
    expect(code, output).toBe(0);
    return stdout;
  };
  expect(await mandate("address")).toBe(agent.address);
  const parties = `--voters ${voters[0].address} --session ${agent.address} --treasury ${owner.address} --router ${router}`;
  const ids = JSON.parse(await mandate(`deploy ${parties} --json`, { CHAIN_OWNER_KEY: owner.key }));
  Object.assign(env, { CHAIN_GOV_VAULT: ids.govVaultId, CHAIN_SWAP_VENUE: ids.swapVenueId });
  await give(usd, ids.agentPolicyId, parseEther("10"));
  expect(await mandate(`propose-swap --sell ${usd} --buy ${gold} --cap 2.5 --floor 1.9`)).toBe("1");
  const shown = await mandate("show 1");
  for (const text of [`up to 2.5 of ${usd}`, `at least 1.9 of ${gold}`, "It is open."]) expect(shown).toContain(text);
  await mandate("vote 1 yes", { VOTER_SECRET_KEY: voters[0].key });
  expect(await mandate("close 1")).toContain("It is approved.");
  expect(await mandate("run 1")).toMatch(/^0x[\da-f]{64}$/);
  expect(await mandate("list --chain")).toContain("It is executed, and has spent 2.5 of 2.5.");
  await mandate("revoke", { CHAIN_OWNER_KEY: owner.key });
  const sessionKey = { ...AGENT_POLICY, address: ids.agentPolicyId, functionName: "sessionKey" } as const;
  expect(await client.readContract(sessionKey)).toBe(zeroAddress);
  await mandate(`withdraw ${usd}`, { CHAIN_OWNER_KEY: owner.key });
  expect(await balanceOf(usd, owner.address)).toBe(parseEther("7.5"));
});
