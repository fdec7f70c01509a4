import { parseEther } from "viem";
import { expect, test } from "vitest";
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
