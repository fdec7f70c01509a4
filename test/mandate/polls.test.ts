import { HttpCachingChain, HttpChainClient, timelockDecrypt } from "tlock-js";
import { expect, onTestFinished, test, vi } from "vitest";
import { MINUTE, systemClock } from "../../src/base/clock.js";
import { type MandateTerms, Polls } from "../../src/mandate/index.js";
import { pollOf } from "../../src/mandate/mandate.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { startBeacon } from "./beacon.js";
import { openRig, person } from "./rig.js";

/** A sealed poll that closed a minute ago, and a clock that stands before that until the test lets it go. */
async function sealedPoll() {
  let behind = 3 * MINUTE;
  const clock = { ...systemClock, now: () => Date.now() - behind };
  const beacon = await startBeacon(clock.now);
  const rig = await openRig({ env: { DRAND_URL: `${beacon.url}/` } });
  const polls = rig.pollsAt(clock);
  const mandate = await polls.propose(rig.terms({ sealed: true, endsAt: Date.now() - MINUTE }), rig.agent.signer);
  return { ...rig, beacon, polls, mandate, close: () => (behind = 0) };
}

test("sealed ballots show nothing until the poll closes, and are then counted by the agent and the policy", async () => {
  const { beacon, polls, mandate, voters, close, ...rig } = await sealedPoll();
  const yes = await polls.vote(mandate, "yes", voters[0].signer);
  const no = await polls.vote(mandate, "no", voters[1].signer);
  await polls.vote(mandate, "yes", voters[2].signer);
  expect([yes.tags, yes.content.length]).toEqual([[["e", mandate.id]], no.content.length]);
  expect(await polls.count(mandate)).toEqual({ status: "open", cast: 3, yes: 0, no: 0 });

  // The library's own reader, which checks the beacon's signature, confirms that the stand-in is faithful.
  const quiet = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => quiet.mockRestore());
  const read = () => timelockDecrypt(no.content, new HttpChainClient(new HttpCachingChain(beacon.url)));
  await expect(read()).rejects.toThrow("425");
  close();
  expect(String(await read())).toBe(`${mandate.id} ${voters[1].pubkey} no `);
  const header = Buffer.from(no.content.split("\n")[1] ?? "", "base64").toString();
  expect(beacon.timeOf(Number(/tlock (\d+)/.exec(header)?.[1])) - mandate.endsAt).toBeOneOf([0, 1000, 2000]);

  quiet.mockClear();
  await rig.policy();
  const lines: string[] = [];
  await rig.runner().run(mandate.id, ({ phase, message }) => lines.push(`${phase}: ${message}`));
  expect(lines).toContain("reveal: Opened the sealed ballots: 2 yes, 1 no. It is approved.");
  expect(rig.paid()).toEqual(["provider 3000"]);
  expect(quiet).not.toHaveBeenCalled();
});

test("a ballot that is copied or not sealed is spoiled, and a beacon that fails spoils none", async () => {
  const { beacon, polls, mandate, voters, close, relay, ballot } = await sealedPoll();
  const { kind, created_at, tags, content } = await polls.vote(mandate, "yes", voters[0].signer);
  relay.add(
    voters[1].identity.sign({ kind, created_at, tags, content }),
    ballot(voters[2], mandate.id, "yes", created_at * 1000),
  );
  close();
  expect(await polls.count(mandate)).toMatchObject({ status: "rejected", cast: 3, yes: 1, no: 0 });
  beacon.schemeID = "pedersen-bls-chained";
  await expect(polls.count(mandate)).rejects.toThrow("DRAND_URL must name a drand chain of the scheme");
  beacon.down = true;
  await expect(polls.count(mandate)).rejects.toThrow("did not give /info (status 503)");
});

test("a sealed ballot says what to set, and what to install", async () => {
  const rig = await openRig();
  const unset = await rig.polls.read(rig.propose({ sealed: true }));
  await expect(rig.polls.vote(unset, "yes", rig.voters[0].signer)).rejects.toThrow("Set DRAND_URL");
  const { polls, mandate, voters } = await sealedPoll();
  vi.doMock("tlock-js", () => Promise.reject(new Error("Cannot find package")));
  onTestFinished(() => vi.doUnmock("tlock-js"));
  await expect(polls.vote(mandate, "yes", voters[0].signer)).rejects.toThrow("npm install tlock-js");
});

test("a proposal is a NIP-88 poll, in which a voter's last ballot counts", async () => {
  const { polls, terms, agent, voters, relay, propose } = await openRig();
  const mandate = await polls.propose(terms(), agent.signer);
  const [poll] = relay.stored({ kinds: [1068] });
  expect(poll?.content).toContain("spend up to 5000 msats");
  expect(poll?.tags).toEqual(
    expect.arrayContaining([
      ["option", "yes", "Yes"],
      ["endsAt", `${mandate.endsAt / 1000}`],
      ["relay", polls.relays.urls[0]],
    ]),
  );
  await polls.vote(mandate, "yes", voters[0].signer);
  await polls.vote(mandate, "no", voters[0].signer);
  expect(await polls.count(mandate)).toEqual({ status: "open", cast: 1, yes: 0, no: 1 });
  await expect(polls.vote(mandate, "yes", agent.signer)).rejects.toThrow("is not among this proposal's voters");
  const closed = await polls.read(propose({ endsAt: Date.now() - MINUTE }));
  await expect(polls.vote(closed, "yes", voters[0].signer)).rejects.toThrow("The poll closed at");
});

test("no vote is counted while a relay withholds its ballots", async () => {
  const rig = await openRig();
  const mandate = await rig.polls.read(rig.approved());
  const other = new FaultyRelay();
  await other.listen();
  onTestFinished(() => other.close());
  other.faults.refuseFilter = () => "blocked: no";
  const polls = new Polls({ relays: [rig.relay.url, other.url], env: {} });
  onTestFinished(() => polls.close());
  await expect(polls.count(mandate)).rejects.toThrow("did not answer, and every relay must");
});

test("a mandate is proposed, voted on and run on a relay that demands authentication", async () => {
  const rig = await openRig();
  await rig.policy();
  rig.relay.faults.auth = "required";
  const mandate = await rig.polls.propose(rig.terms(), rig.agent.signer);
  for (const { signer } of rig.voters) await rig.polls.vote(mandate, "yes", signer);
  expect(await rig.runner().run(mandate.id)).toMatchObject({ content: "HELLO", spent: 3000 });
  const answers = rig.relay.received.filter(([type]) => type === "AUTH");
  expect(answers).toContainEqual(["AUTH", expect.objectContaining({ pubkey: rig.agent.pubkey })]);
});

test("a ballot and a count are tried again after a relay's temporary refusal", async () => {
  const rig = await openRig();
  const mandate = await rig.polls.read(rig.propose());
  const refuseOnce = () => {
    const reasons = ["rate-limited: slow down"];
    return () => reasons.pop();
  };
  rig.relay.faults.refuseEvent = refuseOnce();
  await rig.polls.vote(mandate, "yes", rig.voters[0].signer);
  rig.relay.faults.refuseFilter = refuseOnce();
  expect(await rig.polls.count(mandate)).toMatchObject({ cast: 1, yes: 1 });
});

test("a poll whose question or options hide its terms is no proposal", async () => {
  const { polls, terms, agent, relay } = await openRig();
  const honest = { ...pollOf(terms()), created_at: Math.floor(Date.now() / 1000) };
  const swapped = [["option", "yes", "No"], ["option", "no", "Yes"], ...honest.tags.slice(2)];
  for (const lie of [{ content: "Pineapple on pizza?" }, { tags: swapped }]) {
    const poll = agent.identity.sign({ ...honest, ...lie });
    relay.add(poll);
    await expect(polls.read(poll.id)).rejects.toThrow("does not ask what its terms say");
  }
});

test("invalid terms are refused with the reason", async () => {
  const { polls, terms, agent, provider } = await openRig();
  const job = provider();
  const faults: [Partial<MandateTerms>, string][] = [
    [{ cap: 1.5 }, "cap: "],
    [{ title: "Free\nJob: none" }, "title: must be one line"],
    [{ quorum: 4 }, "The quorum is 4, and only 3 may vote."],
    [{ voters: [agent.pubkey, person().pubkey] }, "The agent is among the voters."],
    [{ deadline: Date.now() }, "The deadline must come after the poll closes."],
    [{ endsAt: Math.floor(Date.now() / 1000) }, "It is a time in milliseconds"],
    [{ sellers: [job] }, "A payee is named twice"],
    [{ sellers: [{ url: "ftp://data.invalid" }] }, "sellers.0"],
    [{ job: { ...job, kind: 1 } }, "job.kind"],
    [{ job: { ...job, content: "x".repeat(16_000) } }, "the limit is 16000"],
  ];
  for (const [given, fault] of faults) {
    await expect(polls.propose(terms({ job, ...given }), agent.signer)).rejects.toThrow(fault);
  }
});

test("outsiders' ballots, however many a relay has to send, hold up no approved payment", async () => {
  const rig = await openRig();
  await rig.policy();
  rig.relay.faults.refuseFilter = ({ kinds, authors }) =>
    kinds?.includes(1018) && !authors ? "error: too many" : undefined;
  await rig.runner().run(rig.approved());
  expect(rig.paid()).toEqual(["provider 3000"]);
});
