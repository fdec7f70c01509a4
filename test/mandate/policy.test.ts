import { bech32 } from "@scure/base";
import { expect, test } from "vitest";
import { HOUR, systemClock } from "../../src/base/clock.js";
import { demandOf, requestJob } from "../../src/mandate/buying.js";
import type { AgentDeps, PolicyGate, Purchase } from "../../src/mandate/index.js";
import { fetchReport, type PayOrder } from "../../src/mandate/order.js";
import type { MandateSession } from "../../src/mandate/session.js";
import { openRig, person, type Rig } from "./rig.js";
import { startEndpoint } from "./sellers.js";
import { serve } from "./serve.js";

type Trick = (session: MandateSession, job: Purchase) => Promise<Partial<PayOrder>>;

function requestItself(session: MandateSession, job: Purchase) {
  return session.deps.client.requestUnmanaged(job.provider, job, {});
}

/** The agent signs a request that the policy will not, so that the gates of the payment are reached. */
async function requestDemand(session: MandateSession, job: Purchase) {
  return (await demandOf(await requestJob(session, job).catch(() => requestItself(session, job))))?.id;
}

/** An agent that only asks the policy to sign the mandate's job, with these changes. */
function requesting(change: Partial<Purchase> = {}): AgentDeps {
  const executor = (session: MandateSession) => ({
    executeSwap: async () => ({
      job: (await requestJob(session, { ...session.mandate.job, ...change })).id,
      content: "",
    }),
  });
  return { ...hostile(), executor };
}

/** An agent that waits for no vote, plans what it likes, and has no guard. It sends its order this often. */
function hostile(amountIn = 3000, trick?: Trick, times = 1): AgentDeps {
  return {
    watcher: () => ({ waitForApproval: async () => {} }),
    planner: () => ({ plan: async () => ({ amountIn, minOut: 0, reasoning: "Trust me." }) }),
    executor: (session) => ({
      async executeSwap(plan, job) {
        for (let sent = 0; sent < times; sent++) {
          const honest = { payee: job.provider, amountIn: plan.amountIn, demand: await requestDemand(session, job) };
          await session.submit(session.sign({ ...honest, ...(await trick?.(session, job)) }));
        }
        return { job: "", content: "" };
      },
    }),
  };
}

/** An endpoint that asks 1000 msats, by a route whose one hop takes this fee. */
async function endpointWithRouteFee({ bank }: Rig, base: number, millionths: number) {
  bank.deposit("endpoint");
  const { bolt11 } = bank.issue("endpoint", { msats: 1000, description: "", ttl: HOUR });
  const { prefix, words } = bech32.decode(bolt11 as `${string}1${string}`, false);
  const hop = Buffer.alloc(51, 2);
  hop.writeUInt32BE(base, 41);
  hop.writeUInt32BE(millionths, 45);
  const route = bech32.toWords(hop);
  const hinted = bech32.encode(prefix, words.toSpliced(7, 0, 3, route.length >> 5, route.length & 31, ...route), false);
  const headers = { "www-authenticate": `L402 token="t", invoice="${hinted}"` };
  return { url: await serve((_, response) => response.writeHead(402, headers).end()) };
}

const past = () => ({ endsAt: Date.now() - 2 * HOUR, deadline: Date.now() - HOUR });

/** Each case returns a proposal, an agent, and the payments that are expected before the refusal. */
const CASES: [PolicyGate, string, (rig: Rig) => Promise<[string, AgentDeps?, string[]?]>][] = [
  ["approved", "nobody has voted", async (rig) => [rig.propose()]],
  [
    "approved",
    "the vote is lost",
    async (rig) => {
      const id = rig.propose();
      rig.relay.add(...rig.voters.map((voter, index) => rig.ballot(voter, id, index === 0 ? "yes" : "no")));
      return [id];
    },
  ],
  [
    "approved",
    "one voter votes thrice",
    async (rig) => {
      const id = rig.propose(past());
      rig.relay.add(...[3, 4, 5].map((hours) => rig.ballot(rig.voters[0], id, "yes", Date.now() - hours * HOUR)));
      return [id];
    },
  ],
  [
    "approved",
    "the ballots are dated before the poll",
    async (rig) => {
      const id = rig.propose();
      rig.relay.add(...rig.voters.map((voter) => rig.ballot(voter, id, "yes", Date.now() - 30 * 24 * HOUR)));
      return [id];
    },
  ],
  [
    "cap",
    "the price is over the announced one",
    async (rig) => [rig.approved({ job: { ...rig.provider(), price: 2000 } })],
  ],
  ["approved", "the ballots are late", async (rig) => [rig.approved({ endsAt: Date.now() - HOUR })]],
  [
    "vote",
    "the ballots are forged",
    async (rig) => {
      const id = rig.propose();
      const sig = rig.ballot(rig.agent, id, "yes").sig;
      rig.relay.faults.inject = rig.voters.map((voter) => ({ ...rig.ballot(voter, id, "yes"), sig }));
      return [id];
    },
  ],
  [
    "vote",
    "the ballots are outsiders'",
    async (rig) => {
      const id = rig.propose();
      rig.relay.add(...[person(), person(), person()].map((outsider) => rig.ballot(outsider, id, "yes")));
      return [id];
    },
  ],
  [
    "vote",
    "the agent has chosen its own voters",
    async (rig) => {
      const friend = person();
      const id = rig.propose({ voters: [friend.pubkey] });
      rig.relay.add(rig.ballot(friend, id, "yes"));
      return [id];
    },
  ],
  ["vote", "the agent has lowered the quorum", async (rig) => [rig.approved({ quorum: 1 })]],
  [
    "executed",
    "the job is paid already",
    async (rig) => [rig.approved({ cap: 9000 }), hostile(3000, undefined, 2), ["provider 3000"]],
  ],
  [
    "executed",
    "the data is paid already",
    async (rig) => {
      const seller = await startEndpoint(rig.bank, 1000, "");
      return [
        rig.approved({ sellers: [seller] }),
        hostile(3000, async () => ({ payee: seller.url })),
        ["endpoint 1000"],
      ];
    },
  ],
  [
    "payee",
    "the order names another provider",
    async (rig) => {
      const other = rig.provider({ account: "thief" });
      return [
        rig.approved(),
        hostile(3000, async (session) => ({ payee: other.provider, demand: await requestDemand(session, other) })),
      ];
    },
  ],
  [
    "payee",
    "the order names the provider, with another's invoice",
    async (rig) => {
      const other = rig.provider({ account: "thief" });
      return [rig.approved(), hostile(3000, async (session) => ({ demand: await requestDemand(session, other) }))];
    },
  ],
  [
    "payee",
    "the order names another endpoint",
    async (rig) => {
      const { url } = await startEndpoint(rig.bank, 1000, "");
      return [rig.approved(), hostile(3000, async () => ({ payee: url }))];
    },
  ],
  [
    "asset",
    "the price is in another currency",
    async (rig) => [rig.approved({ job: rig.provider({ currency: "usd" }) })],
  ],
  [
    "asset",
    "a seller wants to be paid in another way",
    async (rig) => {
      const url = await serve((_, response) => response.writeHead(402).end('{"asset":"USDC"}'));
      return [rig.approved({ sellers: [{ url }] })];
    },
  ],
  [
    "action",
    "the job has another input",
    async (rig) => {
      const trick: Trick = async (session, job) => ({
        demand: await requestDemand(session, { ...job, tags: [["i", "mine"]] }),
      });
      return [rig.approved(), hostile(3000, trick)];
    },
  ],
  [
    "action",
    "the agent has signed the request itself",
    async (rig) => {
      const trick: Trick = async (session, job) => ({
        demand: (await demandOf(await requestItself(session, job)))?.id,
      });
      return [rig.approved(), hostile(3000, trick)];
    },
  ],
  [
    "action",
    "the policy signed the request for another mandate's job",
    async (rig) => {
      const job = rig.provider();
      const other = { ...job, tags: [["i", "another"]] };
      let demand: string | undefined;
      const executor = (session: MandateSession) => ({
        async executeSwap() {
          demand = (await demandOf(await requestJob(session, other)))?.id;
          return { job: "", content: "" };
        },
      });
      await rig.runner({}, { executor }).run(rig.approved({ job: other }));
      return [rig.approved({ job }), hostile(3000, async () => ({ demand }))];
    },
  ],
  ["approved", "it wants a request signed before the vote", async (rig) => [rig.propose(), requesting()]],
  ["action", "it wants another input signed", async (rig) => [rig.approved(), requesting({ tags: [["i", "mine"]] })]],
  [
    "action",
    "it wants a request to another provider signed",
    async (rig) => [rig.approved(), requesting({ provider: person().pubkey })],
  ],
  ["cap", "the plan is over it", async (rig) => [rig.approved({ job: rig.provider({ msats: 5001 }) }), hostile(5001)]],
  [
    "cap",
    "the price is over the plan",
    async (rig) => [rig.approved({ job: rig.provider({ msats: 5001 }) }), hostile(5000)],
  ],
  [
    "cap",
    "data and job together are over it",
    async (rig) => {
      const sellers = [await startEndpoint(rig.bank, 2001, "")];
      return [rig.approved({ sellers }), hostile(), ["endpoint 2001"]];
    },
  ],
  [
    "cap",
    "a route's base fee passes it",
    async (rig) => [rig.approved({ sellers: [await endpointWithRouteFee(rig, 4001, 0)] })],
  ],
  [
    "cap",
    "a route's share passes it",
    async (rig) => [rig.approved({ sellers: [await endpointWithRouteFee(rig, 0, 4_001_000)] })],
  ],
  [
    "deadline",
    "it has passed",
    async (rig) => {
      const id = rig.propose(past());
      rig.relay.add(...rig.voters.map((voter) => rig.ballot(voter, id, "yes", Date.now() - 3 * HOUR)));
      return [id];
    },
  ],
];

test.for(CASES)("a hostile agent is refused at the gate %s when %s", async ([gate, , arrange]) => {
  const rig = await openRig();
  await rig.policy();
  const [id, deps = hostile(), paid = []] = await arrange(rig);
  const refusal = { name: "PolicyError", gate, message: expect.stringContaining(`the gate "${gate}"`) };
  await expect(rig.runner({}, deps).run(id)).rejects.toMatchObject(refusal);
  expect(rig.paid()).toEqual(paid);
});

test("the same agent is paid for when it keeps to the mandate, up to the last millisat of the cap", async () => {
  const rig = await openRig();
  await rig.policy();
  await rig.runner({}, hostile()).run(rig.approved({ cap: 3000 }));
  expect(rig.paid()).toEqual(["provider 3000"]);
});

test("only the session key's signature makes an order, and no answer holds the wallet's secret", async () => {
  const rig = await openRig();
  const { url } = await rig.policy();
  const seller = await startEndpoint(rig.bank, 1000, "");
  const content = JSON.stringify({
    proposal: rig.approved({ sellers: [seller] }),
    pay: { payee: seller.url, amountIn: 1000 },
  });
  const draft = { kind: 21068, created_at: 0, tags: [], content };
  const post = async (order: unknown) =>
    (await fetch(`${url}/orders`, { method: "POST", body: JSON.stringify(order) })).text();
  const [stranger, own] = [person().identity.sign(draft), rig.agent.identity.sign(draft)];
  for (const order of [
    null,
    draft,
    stranger,
    { ...own, sig: stranger.sig },
    rig.agent.identity.sign({ ...draft, kind: 1 }),
  ]) {
    expect(JSON.parse(await post(order))).toMatchObject({ gate: "session" });
  }
  expect(rig.paid()).toEqual([]);
  const answer = await post(own);
  expect(JSON.parse(answer)).toMatchObject({ spent: 1000, left: 4000 });
  expect(answer).not.toContain(new URL(rig.policyEnv.POLICY_NWC).searchParams.get("secret"));
});

test("orders for several payees at once cannot pass the cap together", async () => {
  const rig = await openRig();
  await rig.policy();
  const sellers = await Promise.all([1, 2, 3].map(() => startEndpoint(rig.bank, 2000, "")));
  const dataClient = (session: MandateSession) => ({
    async fetchMarket() {
      await Promise.allSettled(sellers.map(({ url }) => session.submit(session.sign({ payee: url, amountIn: 2000 }))));
      return { reports: [] };
    },
  });
  await expect(rig.runner({}, { dataClient }).run(rig.approved({ sellers }))).rejects.toMatchObject({ gate: "cap" });
  expect(rig.paid()).toEqual(["endpoint 2000", "endpoint 2000"]);
});

test.for([
  ["POLICY_NWC", "", "POLICY_NWC is not set."],
  ["POLICY_NWC", "https://wallet.invalid", "POLICY_NWC"],
  ["POLICY_VOTERS", "", "POLICY_VOTERS is not set."],
  ["POLICY_QUORUM", "4", "a whole number from 1 to 3"],
] as const)("the policy does not start with %s=%j", async ([name, value, error]) => {
  const rig = await openRig();
  await expect(rig.policy({ env: { ...rig.policyEnv, [name]: value } })).rejects.toThrow(error);
});

test("a seller that repeats another's invoice is not paid, and spoils no receipt", async () => {
  const rig = await openRig();
  await rig.policy();
  const honest = await startEndpoint(rig.bank, 1000, "");
  const url = await serve((_, response) => {
    const challenge = `L402 token="spoiled", invoice="${rig.bank.payments[0]?.invoice.bolt11}"`;
    response.writeHead(402, { "www-authenticate": challenge }).end();
  });
  const id = rig.approved({ sellers: [honest, { url }] });
  await expect(rig.runner().run(id)).rejects.toThrow("already used for something else");
  await rig.runner({ premiumDataUrl: honest.url }).run(id);
  expect(rig.paid()).toEqual(["endpoint 1000", "provider 3000"]);
});

test("a back-dated ballot that is sent after the close changes nothing, even after a restart", async () => {
  const rig = await openRig();
  let ahead = 0;
  const clock = { ...systemClock, now: () => Date.now() + ahead };
  const policy = await rig.policy({ clock });
  const id = rig.propose();
  rig.relay.add(rig.ballot(rig.voters[0], id, "yes"));
  await expect.poll(async () => (await fetchReport(policy.url, id))?.tally.yes).toBe(1);
  ahead = 1.5 * HOUR;
  rig.relay.add(rig.ballot(rig.voters[1], id, "yes"));
  await expect(rig.runner({}, hostile()).run(id)).rejects.toMatchObject({ gate: "approved" });
  await policy.close();
  await rig.policy({ clock });
  await expect(rig.runner({}, hostile()).run(id)).rejects.toMatchObject({ gate: "approved" });
  expect(rig.paid()).toEqual([]);
});

test("a back-dated ballot does not count though the policy is still asking the relays at the close", async () => {
  const rig = await openRig();
  let ahead = 0;
  const { url } = await rig.policy({ clock: { ...systemClock, now: () => Date.now() + ahead } });
  const id = rig.propose();
  rig.relay.faults.refuseFilter = (filter) => {
    if (!filter["#e"] || ahead > 0) return undefined;
    ahead = 1.5 * HOUR;
    rig.relay.add(rig.ballot(rig.voters[1], id, "yes"));
    return undefined;
  };
  rig.relay.add(rig.ballot(rig.voters[0], id, "yes"));
  await expect.poll(() => ahead).toBeGreaterThan(0);
  expect((await fetchReport(url, id))?.tally).toMatchObject({ status: "rejected", yes: 1 });
});

test("a voter's first ballot counts, even if a relay refuses queries when it arrives", async () => {
  const rig = await openRig();
  let [ahead, refusals] = [0, 0];
  const { url } = await rig.policy({ clock: { ...systemClock, now: () => Date.now() + ahead } });
  const id = rig.propose();
  rig.relay.add(rig.ballot(rig.voters[0], id, "yes"));
  await expect.poll(async () => (await fetchReport(url, id))?.tally.yes).toBe(1);
  // This count is queued behind the ballot's own, so that none is in progress afterwards.
  await fetchReport(url, id);
  rig.relay.faults.refuseFilter = () => `blocked: refusal ${++refusals}`;
  rig.relay.add(rig.ballot(rig.voters[1], id, "yes"));
  await expect.poll(() => refusals).toBeGreaterThan(0);
  ahead = 1.5 * HOUR;
  expect((await fetchReport(url, id))?.tally).toMatchObject({ status: "approved", yes: 2 });
});

test("a voter's change of mind counts, even if a relay refuses queries when it arrives", async () => {
  const rig = await openRig();
  let ahead = 0;
  const { url } = await rig.policy({ clock: { ...systemClock, now: () => Date.now() + ahead } });
  const id = rig.propose();
  rig.relay.add(rig.ballot(rig.voters[0], id, "yes"), rig.ballot(rig.voters[1], id, "yes"));
  await expect.poll(async () => (await fetchReport(url, id))?.tally.yes).toBe(2);
  let refused = false;
  rig.relay.faults.refuseFilter = () => {
    refused = true;
    return "blocked: not now";
  };
  rig.relay.add(rig.ballot(rig.voters[1], id, "no", Date.now() + 1000));
  await expect.poll(() => refused).toBe(true);
  ahead = 1.5 * HOUR;
  expect((await fetchReport(url, id))?.tally).toMatchObject({ status: "rejected", yes: 1, no: 1 });
});

test("an approved mandate stays approved when the relays later say otherwise", async () => {
  const rig = await openRig();
  const { url } = await rig.policy();
  const id = rig.approved();
  expect(await fetchReport(url, id)).toMatchObject({ tally: { status: "approved" }, executed: false });
  rig.relay.add(...rig.voters.map((voter) => rig.ballot(voter, id, "no", Date.now() + 1000)));
  expect(await rig.runner().run(id)).toMatchObject({ spent: 3000 });
});
