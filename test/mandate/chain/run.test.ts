import { encodeFunctionData, parseEther } from "viem";
import { expect, test } from "vitest";
import { AGENT_POLICY } from "../../../src/mandate/chain/contracts/artifacts.js";
import { DataClient, Watcher } from "../../../src/mandate/index.js";
import { MockModel } from "../../support/mock-model.js";
import { useChain } from "./rig.js";

const openRig = useChain();
const PRICE = parseEther("0.5");

test("runs at once, and a run afterwards, pay for data once and swap once", { timeout: 120_000 }, async () => {
  const rig = await openRig();
  const id = await rig.approved();
  const premiumDataUrl = await rig.startSeller(rig.seller.address, PRICE);
  const run = () => rig.runner({ premiumDataUrl }).run(id);
  const results = [...(await Promise.all([run(), run()])), await run()];
  expect(results).toEqual(Array(3).fill(results[0]));
  expect([await rig.taken(), await rig.balanceOf(rig.usd, rig.seller.address)]).toEqual([parseEther("100"), PRICE]);
  expect(await rig.balanceOf(rig.gold, rig.owner.address)).toBe(results[0]?.amountOut);
});

test("data is paid for only as the proposal allows, and a retry pays nothing", async () => {
  const rig = await openRig();
  const { rpcUrl, govVaultId, networkPassphrase: network } = rig.config;
  const id = await rig.approved();
  const env = { ...rig.config.env, CHAIN_RPC_URL: rpcUrl, CHAIN_GOV_VAULT: govVaultId };
  const buy = (url: string, proposal = id) =>
    new DataClient({ url, signerSecret: rig.agent.key, network, env }).fetchMarket(proposal);
  await expect(buy(await rig.startSeller(rig.agent.address, PRICE))).rejects.toMatchObject({ gate: "payee" });
  await expect(buy(await rig.startSeller(rig.seller.address, PRICE * 3n))).rejects.toMatchObject({ gate: "cap" });
  const url = await rig.startSeller(rig.seller.address, PRICE);
  await expect(buy(url, await rig.approved({ assetIn: rig.gold, assetOut: rig.usd }))).rejects.toMatchObject({
    gate: "asset",
  });
  expect([await buy(url), await buy(url)]).toMatchObject(Array(2).fill({ pair: "USD/GOLD", price: 2, signal: "buy" }));
  expect(await rig.taken()).toBe(PRICE);
});

test("a model plans the swap, and the client's guard stops a plan over the cap", async () => {
  const rig = await openRig();
  const id = await rig.approved();
  const run = async (tokens: string) => {
    const amountIn = parseEther(tokens);
    const model = await MockModel.start(
      JSON.stringify({ reasoning: "", amountIn: `${amountIn}`, minOut: `${(amountIn * 19n) / 10n}` }),
    );
    return rig.runner({ env: { ...rig.config.env, ...model.env } }).run(id);
  };
  await expect(run("101")).rejects.toThrow("client cap guard");
  expect(await run("40")).toMatchObject({ spent: parseEther("40") });
});

test("the watcher checks the chain's name, and waits for confirmations", async () => {
  const rig = await openRig();
  const { rpcUrl, govVaultId } = rig.config;
  const id = await rig.approved();
  await expect(rig.runner({ networkPassphrase: "eip155:1" }).run(id)).rejects.toThrow("serves the chain eip155:31337");
  const watcher = new Watcher({ rpcUrl, govVaultId, confirmations: 3, env: {} });
  const stop = new AbortController();
  const onLog = ({ message }: { message: string }) =>
    message.includes("have voted") && stop.abort(new Error("Not yet."));
  await expect(watcher.waitForApproval(id, { onLog, signal: stop.signal })).rejects.toThrow("Not yet.");
  await rig.client.mine({ blocks: 2 });
  expect(await watcher.waitForApproval(id)).toMatchObject({ status: "approved" });
});

test("a policy that holds too little is refused at a gate, and reserves nothing for data", async () => {
  const rig = await openRig();
  const id = await rig.approved();
  await (await rig.as(rig.owner)).withdraw(rig.usd);
  const refusal = { gate: "funds", reason: expect.stringContaining(rig.vault.policy) };
  for (const premiumDataUrl of [undefined, await rig.startSeller(rig.seller.address, PRICE)])
    await expect(rig.runner({ premiumDataUrl }).run(id)).rejects.toMatchObject(refusal);
  expect(await rig.vault.read(id)).toMatchObject({ spent: 0n });
});

test("a run names the cause when the data's price is not the one that an earlier run reserved", async () => {
  const rig = await openRig();
  const id = await rig.approved();
  const reserve = encodeFunctionData({ ...AGENT_POLICY, functionName: "reserveForData", args: [id, PRICE] });
  await rig.vault.chain.send(rig.vault.policy, reserve);
  const run = async (price: bigint) =>
    rig.runner({ premiumDataUrl: await rig.startSeller(rig.seller.address, price) }).run(id);
  await expect(run(PRICE + 1n)).rejects.toThrow(`an earlier run reserved ${PRICE}`);
  expect(await run(PRICE)).toMatchObject({ spent: parseEther("100") });
});

test("an address that is missing, or is another kind of contract's, is named", async () => {
  const rig = await openRig();
  expect(() => rig.runner({ govVaultId: undefined })).toThrow("govVaultId is not set");
  await expect(rig.as(rig.agent, { govVaultId: rig.usd })).rejects.toThrow(`${rig.usd} is not a GovVault`);
  await expect(rig.as(rig.agent, { agentPolicyId: rig.usd })).rejects.toThrow(`${rig.usd} is not an AgentPolicy`);
  await expect(rig.propose({ assetOut: rig.router })).rejects.toThrow(`${rig.router} is not a token`);
});
