import fc from "fast-check";
import {
  type Abi,
  domainSeparator,
  encodeAbiParameters,
  encodeFunctionData,
  type Hex,
  parseAbiParameters,
  parseEther,
  toHex,
} from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { expect, onTestFinished, test } from "vitest";
import { PLAY_TOKEN } from "../../../examples/chain/artifacts.js";
import { HOUR, MINUTE, systemClock } from "../../../src/base/clock.js";
import { AGENT_POLICY, GOV_VAULT } from "../../../src/mandate/chain/contracts/artifacts.js";
import { POLICY_SIGNATURE } from "../../../src/mandate/chain/x402.js";
import { deployContracts, Executor } from "../../../src/mandate/index.js";
import { startBeacon } from "../beacon.js";
import { FALSE_TOKEN, FALSE_VENUE } from "./hostile/artifacts.js";
import { FUNDS, useChain } from "./rig.js";

const openRig = useChain();
type Rig = Awaited<ReturnType<typeof openRig>>;
const CAP = parseEther("100");

/** Mines a call whether or not it will revert, and returns whether it succeeded. */
async function mine({ client }: Rig, key: Hex, to: string, call: Parameters<typeof encodeFunctionData>[0]) {
  const request = { account: privateKeyToAccount(key), to: to as Hex, data: encodeFunctionData(call), gas: 1_000_000n };
  return (await client.waitForTransactionReceipt({ hash: await client.sendTransaction(request) })).status === "success";
}

async function deploy({ client, agent }: Rig, contract: { abi: Abi; bytecode: Hex }, ...args: unknown[]) {
  const hash = await client.deployContract({ ...contract, args, account: privateKeyToAccount(agent.key) });
  return (await client.waitForTransactionReceipt({ hash })).contractAddress as Hex;
}

const domainOf = ({ usd }: Rig) => ({ name: "USD", version: "1", chainId: 31337, verifyingContract: usd });

/** Signs a transfer of the policy's `usd` under a proposal, submits it, and returns whether it succeeded. */
async function payInUsd(rig: Rig, id: bigint, to: Hex, value: bigint, nonce = id) {
  const times = { validAfter: 0n, validBefore: 2n ** 40n };
  const message = { from: rig.vault.policy, to, value, ...times, nonce: toHex(nonce << 64n, { size: 32 }) };
  const fields = parseAbiParameters(
    "address from, address to, uint256 value, uint256 validAfter, uint256 validBefore, bytes32 nonce",
  );
  const domain = domainOf(rig);
  const signed = await privateKeyToAccount(rig.agent.key).signTypedData({
    domain,
    types: { TransferWithAuthorization: fields },
    primaryType: "TransferWithAuthorization",
    message,
  });
  const signature = encodeAbiParameters(POLICY_SIGNATURE, [{ id, ...times, ...domain, signed }]);
  const args = [...Object.values(message), signature];
  return mine(rig, rig.agent.key, rig.usd, { ...PLAY_TOKEN, functionName: "transferWithAuthorization", args });
}

/** Moves the chain's time, until the test ends. */
async function skipTo({ client }: Rig, time: number) {
  const id = await client.snapshot();
  onTestFinished(() => client.revert({ id }));
  await client.setNextBlockTimestamp({ timestamp: BigInt(Math.ceil(time / 1000)) });
  await client.mine({ blocks: 1 });
}

test("with a hostile planner and no client guard, each gate reverts on chain", { timeout: 120_000 }, async () => {
  const rig = await openRig();
  const { config, usd, gold, router } = rig;
  const id = await rig.approved();
  const honest = {
    id,
    key: rig.agent.key,
    venue: config.swapVenueId,
    assetIn: usd,
    assetOut: gold,
    amountIn: CAP,
    minOut: (CAP * 19n) / 10n,
  };
  const refusedAt = async (gate: string, trick: Partial<typeof honest>) => {
    const { id, key, venue, assetIn, assetOut, amountIn, minOut } = { ...honest, ...trick };
    const { action } = await rig.vault.read(id);
    const executor = new Executor({ ...config, sessionSecretKey: key, swapVenueId: venue });
    const swap = executor.executeSwap({ amountIn, minOut, reasoning: "" }, { ...action, assetIn, assetOut }, FUNDS, id);
    await expect(swap).rejects.toMatchObject({ name: "PolicyError", gate });
    const args = [id, venue, assetIn, assetOut, amountIn, minOut];
    expect(await mine(rig, key, config.agentPolicyId, { ...AGENT_POLICY, functionName: "swap", args })).toBe(false);
  };
  await refusedAt("session", { key: rig.owner.key });
  await refusedAt("approved", { id: await rig.propose() });
  await refusedAt("target", { venue: router });
  await refusedAt("asset", { assetIn: gold });
  await refusedAt("assetOut", { assetOut: usd });
  await refusedAt("cap", { amountIn: CAP + 1n });
  await refusedAt("floor", { minOut: honest.minOut - 1n });
  await refusedAt("minOut", { minOut: CAP * 2n });
  expect(await rig.taken()).toBe(0n);
  await rig.runner().run(id);
  await refusedAt("executed", {});
  const late = await rig.approved();
  await skipTo(rig, Date.now() + 3 * HOUR);
  await refusedAt("deadline", { id: late });
  await expect(rig.vault.revoke()).rejects.toMatchObject({ gate: "owner" });
  await expect(rig.vault.withdraw(usd)).rejects.toMatchObject({ gate: "owner" });
  const owner = await rig.as(rig.owner);
  await owner.revoke();
  await refusedAt("session", { id: late });
  await owner.withdraw(usd);
  expect(await rig.balanceOf(usd, rig.owner.address)).toBe(FUNDS - CAP);
});

test("no sequence of calls takes more than the cap, or pays anyone else", { timeout: 180_000 }, async () => {
  const rig = await openRig();
  const { agent, seller, usd, gold, client } = rig;
  const policy = rig.config.agentPolicyId as Hex;
  const id = await rig.approved();
  const onPolicy = (functionName: string, ...args: unknown[]) =>
    mine(rig, agent.key, policy, { ...AGENT_POLICY, functionName, args });
  const transfer = (to: Hex, value: bigint, nonce: bigint) => payInUsd(rig, id, to, value, nonce);
  const calls = {
    swap: (amount: bigint) =>
      onPolicy("swap", id, rig.config.swapVenueId, usd, gold, amount, (amount * 19n) / 10n + 1n),
    buyData: async (amount: bigint) =>
      onPolicy("reserveForData", id, amount).then(() => transfer(seller.address, amount, id)),
    payAgain: (amount: bigint) => transfer(seller.address, amount, id + 1n),
    paySelf: async (amount: bigint) =>
      onPolicy("reserveForData", id, amount).then(() => transfer(agent.address, amount, id)),
    withdraw: (amount: bigint) => onPolicy("withdraw", usd, amount),
    closeAgain: () => mine(rig, agent.key, rig.vault.address, { ...GOV_VAULT, functionName: "close", args: [id] }),
  };
  const name = fc.constantFrom(
    "swap",
    "swap",
    "swap",
    "buyData",
    "buyData",
    "payAgain",
    "paySelf",
    "withdraw",
    "closeAgain",
  );
  const amount = fc.constantFrom(CAP / 100n, CAP / 100n, CAP / 100n, (CAP * 99n) / 100n, CAP, CAP + 1n);
  const succeeded = new Set<string>();
  const property = fc.asyncProperty(fc.array(fc.tuple(name, amount), { minLength: 5, maxLength: 8 }), async (steps) => {
    const snapshot = await client.snapshot();
    try {
      for (const [call, value] of steps) if (await calls[call](value)) succeeded.add(call);
      expect(await rig.taken()).toBeLessThanOrEqual(CAP);
      expect(await rig.balanceOf(usd, seller.address)).toBeLessThanOrEqual(CAP / 100n);
      expect(await rig.balanceOf(usd, agent.address)).toBe(0n);
    } finally {
      await client.revert({ id: snapshot });
    }
  });
  await fc.assert(property, { seed: 4, numRuns: 20, endOnFailure: true });
  expect([...succeeded].sort()).toEqual(["buyData", "swap"]);
});

test("a vote on one token pays for data in no other, whatever domain the token claims", async () => {
  const rig = await openRig();
  const assetIn = await deploy(rig, FALSE_TOKEN, domainSeparator({ domain: domainOf(rig) }));
  const id = await rig.approved({ assetIn, cap: "1001", data: { seller: rig.seller.address, cap: "1000" } });
  const reserve = { ...AGENT_POLICY, functionName: "reserveForData", args: [id, FUNDS] };
  expect(await mine(rig, rig.agent.key, rig.vault.policy, reserve)).toBe(true);
  await payInUsd(rig, id, rig.seller.address, FUNDS);
  expect(await rig.taken()).toBe(0n);
});

test("what reaches the treasury from elsewhere during a swap does not count towards the floor", async () => {
  const rig = await openRig();
  const swapVenueId = await deploy(rig, FALSE_VENUE, rig.owner.address);
  await rig.give(rig.gold, swapVenueId, CAP * 2n);
  const id = await rig.approved({}, swapVenueId);
  await expect(rig.runner({ swapVenueId }).run(id)).rejects.toMatchObject({ gate: "minOut" });
  expect(await rig.taken()).toBe(0n);
});

test("a mistyped choice casts no ballot, and the agent cannot be the treasury", async () => {
  const rig = await openRig();
  const { config, owner, agent, voters, router } = rig;
  await expect((await rig.as(voters[0])).vote(await rig.propose(), "Yes" as "yes")).rejects.toThrow('"yes" or "no"');
  const parties = { voters: [owner.address], session: agent.address, treasury: agent.address, router };
  await expect(deployContracts({ ...config, sessionSecretKey: owner.key }, parties)).rejects.toThrow("key of its own");
});

test("sealed ballots are checked against their commitments, and the verdict is final", {
  timeout: 120_000,
}, async () => {
  let ahead = 0;
  const clock = { ...systemClock, now: () => Date.now() + ahead };
  const rig = await openRig({ DRAND_URL: (await startBeacon(clock.now)).url });
  const id = await rig.propose({ sealed: true });
  await expect(rig.vault.vote(id, "yes")).rejects.toMatchObject({ gate: "voter" });
  for (const voter of rig.voters) await (await rig.as(voter)).vote(id, "yes");
  expect(await rig.vault.close(id)).toMatchObject({ status: "open", cast: 2, yes: 0 });
  ahead = HOUR + MINUTE;
  await skipTo(rig, clock.now());
  const onVault = (functionName: string, ...args: unknown[]) =>
    mine(rig, rig.agent.key, rig.vault.address, { ...GOV_VAULT, functionName, args });
  expect([
    await onVault("close", id),
    await onVault("reveal", id, rig.voters[0].address, false, toHex(0, { size: 32 })),
  ]).toEqual([false, false]);
  expect(await (await rig.as(rig.agent, { clock })).close(id)).toMatchObject({ status: "approved", yes: 2 });
  expect([await onVault("close", id), await onVault("markExecuted", id)]).toEqual([false, false]);
});
