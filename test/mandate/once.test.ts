import { once } from "node:events";
import { expect, test } from "vitest";
import type { AgentLog } from "../../src/mandate/log-bus.js";
import { COMMAND } from "../support/processes.js";
import { openRig, type Rig } from "./rig.js";
import { startEndpoint } from "./sellers.js";

async function spawnPolicy({ programs, policyEnv }: Rig) {
  const program = programs.spawn(COMMAND, ["policy", "--json"], policyEnv);
  return { program, policyUrl: JSON.parse(await program.line('"url"')).url as string };
}

test("runs at once, and a run afterwards, pay each payee once and all get the result", async () => {
  const rig = await openRig();
  await rig.policy();
  const sellers = [await startEndpoint(rig.bank, 1000, ""), rig.provider({ account: "seller", msats: 500 })];
  const id = rig.approved({ sellers, cap: 100_000 });
  const results = await Promise.all([1, 2, 3].map(() => rig.runner().run(id)));
  results.push(await rig.runner().run(id));
  expect(rig.paid()).toEqual(["endpoint 1000", "seller 500", "provider 3000"]);
  expect(results[0]).toMatchObject({ content: "HELLO", spent: 4500, txHash: rig.bank.payments[2]?.invoice.hash });
  expect(results).toEqual(Array(4).fill(results[0]));
});

test("an agent that is killed in every phase pays each payee once", { timeout: 180_000 }, async () => {
  const rig = await openRig();
  const { url } = await rig.policy();
  const id = rig.approved({ sellers: [rig.provider({ account: "seller", msats: 500 })], cap: 100_000 });
  const settings = { ...rig.env, POLICY_URL: url, AGENT_SECRET_KEY: rig.agent.secret };
  const payments = [];
  for (const line of ["watch", "reveal", "data", "plan", "sign Signed", "submit Payment"]) {
    const program = rig.programs.spawn("test/mandate/doomed-run.js", [id, line], settings);
    expect(await program.exited, program.lines.join("\n")).toMatchObject({ signal: "SIGKILL" });
    payments.push(rig.paid().length);
  }
  expect(payments).toEqual([0, 0, 1, 1, 1, 2]);
  expect(await rig.runner().run(id)).toMatchObject({ content: "HELLO", spent: 3500 });
  expect(rig.paid()).toEqual(["seller 500", "provider 3000"]);
});

test("a run that is aborted after paying does not cancel the job, and the next run collects it", async () => {
  const rig = await openRig();
  await rig.policy();
  const finish = new AbortController();
  const id = rig.approved({ job: rig.provider({ ready: once(finish.signal, "abort") }) });
  const stop = new AbortController();
  const abortOncePaid = ({ message }: AgentLog) => message.startsWith("Payment") && stop.abort(new Error("Enough."));
  await expect(rig.runner().run(id, abortOncePaid, stop.signal)).rejects.toThrow("Enough.");
  expect(rig.relay.stored({ kinds: [5] })).toEqual([]);
  const next = rig.runner().run(id, ({ message }) => message.includes("executed already") && finish.abort());
  expect(await next).toMatchObject({ content: "HELLO", spent: 3000 });
  expect(rig.paid()).toEqual(["provider 3000"]);
});

test("a policy that is killed before it hears of its payment looks it up, and shares its ledger with no other", async () => {
  const rig = await openRig({ wallet: { faults: { reply: (method) => (method === "pay_invoice" ? [] : [0]) } } });
  const id = rig.approved({ cap: 100_000 });
  const { program, policyUrl } = await spawnPolicy(rig);
  await expect(rig.policy()).rejects.toThrow(/Another .* is using .*policy\.db/);
  rig.bank.onPayment(() => program.signal("SIGKILL"));
  await expect(rig.runner({ policyUrl }).run(id)).rejects.toThrow("did not answer");
  await program.exited;
  await rig.policy();
  expect(await rig.runner().run(id)).toMatchObject({ content: "HELLO", txHash: rig.bank.payments[0]?.invoice.hash });
  expect([rig.paid(), rig.bank.repeats]).toEqual([["provider 3000"], []]);
});

test("while a payment may still be on its way to the wallet, no other is sent", async () => {
  const asked: string[] = [];
  const loseRequest = (method: string) => asked.push(method) > 0 && method === "pay_invoice";
  const rig = await openRig({ wallet: { faults: { loseRequest } } });
  const id = rig.approved({ cap: 100_000 });
  for (const awaited of [["pay_invoice"], ["pay_invoice", "lookup_invoice", "lookup_invoice"]]) {
    const policy = await rig.policy();
    const run = expect(rig.runner().run(id)).rejects.toThrow("did not answer");
    await expect.poll(() => asked.slice(0, awaited.length)).toEqual(awaited);
    await policy.close();
    await run;
  }
  expect(asked.lastIndexOf("pay_invoice")).toBe(0);
});

test("a payment that the wallet refused leaves the mandate unspent", async () => {
  let refusal: string | undefined = "INSUFFICIENT_BALANCE";
  const rig = await openRig({ wallet: { faults: { refuse: () => refusal } } });
  await rig.policy();
  const id = rig.approved({ cap: 3000 });
  await expect(rig.runner().run(id)).rejects.toThrow("The policy failed");
  refusal = undefined;
  expect(await rig.runner().run(id)).toMatchObject({ spent: 3000 });
});
