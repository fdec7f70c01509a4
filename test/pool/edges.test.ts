import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { MINUTE, SECOND, sleep } from "../../src/base/clock.js";
import { Identity } from "../../src/nostr/identity.js";
import { verifyEvent } from "../../src/nostr/schnorr.js";
import { JobBatch } from "../../src/pool/jobs/job-batch.js";
import { Keyring } from "../../src/pool/routing/keyring.js";
import { OutageError } from "../../src/store/drivers/database.js";
import { currentClaim } from "../../src/store/tables/job-record.js";
import { openMarket, text, untilAborted } from "../nip90/market.js";

const ECHO = ["param", "run-on", "echo"];

describe("a relay that has a result, but refuses it when it is sent again", () => {
  test.for(["error: try later", "rate-limited: slow down"])("is asked until it answers, after %s", async (reason) => {
    const { relay, customer, clock, send, told } = await openMarket();
    let copies = 0;
    relay.faults = {
      noOk: true,
      refuseEvent: ({ kind }) => (kind === 6003 && copies++ > 0 ? "blocked: not again" : undefined),
      refuseFilter: ({ ids }) => ids && reason,
    };
    const request = await send(customer.request("echo", [text("once")]));
    relay.faults.noOk = false;
    await clock.advance(MINUTE);
    expect(copies).toBeGreaterThan(1);
    relay.faults.refuseFilter = undefined;
    await clock.advance(MINUTE);
    expect(told(request)).toEqual(["[once]"]);
  });
});

test.for([
  ["blocked: no results", "restricted: no reading"],
  ["invalid: event too large", "error: try later"],
])("a result that is refused with %j ends in an error, though queries get %j", async ([refusal, reason]) => {
  const { relay, customer, clock, send, told } = await openMarket();
  relay.faults = {
    refuseEvent: ({ kind }) => (kind === 6003 ? refusal : undefined),
    refuseFilter: ({ ids }) => ids && reason,
  };
  const request = await send(customer.request("echo"));
  await clock.advance(5 * SECOND);
  expect(told(request)).toEqual([expect.stringContaining(refusal as string)]);
});

test("an interim result that every relay refuses is no outcome", async () => {
  const { relay, customer, clock, send, told, stop, start } = await openMarket({ run: untilAborted });
  await stop();
  const pool = await start();
  const request = await send(customer.request("echo"));
  const stored = await pool.store.read((tables) => tables.jobs.find(request.id));
  const { worker, token } = (stored && currentClaim(stored.record)) ?? expect.unreachable();
  relay.faults.refuseEvent = ({ content }) => (content === "draft" ? "blocked: no drafts" : undefined);
  for (const [type, text] of [
    ["output", "draft"],
    ["complete", "final"],
  ] as const) {
    void pool.writer.apply(request.id, { type, text, worker, token });
    await clock.advance(5 * SECOND);
  }
  expect(told(request)).toEqual(["final"]);
});

test("a relay that an encrypted request names is not stored in clear, and gets its answer after a restart", async () => {
  const { addRelay, customer, provider, clock, dataDir, send, outcomes, stop, start } = await openMarket();
  const named = addRelay();
  named.faults.handshake = "reset";
  const request = await send(customer.encryptedRequest(provider, [ECHO, text("hi"), ["relays", named.url]]));
  const disk = readdirSync(dataDir)
    .map((file) => readFileSync(join(dataDir, file), "latin1"))
    .join();
  expect([disk.includes(request.id), disk.includes(named.url)]).toEqual([true, false]);
  await stop();
  named.faults = {};
  await start();
  await clock.advance(10 * SECOND);
  expect(outcomes(request, named).map((event) => customer.decrypt(event))).toEqual(["[hi]"]);
});

describe("past a customer's limit of deletions", () => {
  async function pastLimit() {
    const verified: string[] = [];
    const market = await openMarket({
      relays: 2,
      run: untilAborted,
      limits: { cancellationsPerCustomerMinute: 2 },
      verify: (event) => verified.push(event.id) > 0 && verifyEvent(event),
    });
    const { customer, send } = market;
    const stray = (n: number) => customer.sign(5, [["e", String(n).repeat(64)]]);
    const flood = [stray(1), stray(2), stray(3), stray(4)] as const;
    await send(...flood);
    return { ...market, verified, flood };
  }

  test("those that name no open job of that customer are not even verified", async () => {
    const { customer, author, send, verified, flood } = await pastLimit();
    const others = await send(author().request("echo"));
    await send(customer.sign(5, [["e", others.id]]));
    expect(verified).toEqual([flood[0].id, flood[1].id, others.id]);
  });

  test("that customer can still cancel a job", async () => {
    const { customer, send, told } = await pastLimit();
    const running = await send(customer.request("echo"));
    await send(customer.sign(5, [["e", running.id]]));
    expect(told(running)).toEqual(["The job was cancelled by its customer."]);
  });

  test("another customer can still cancel one before it comes", async () => {
    const { author, relays, clock, send, runs, verified } = await pastLimit();
    const other = author();
    const early = other.request("echo");
    await send(other.sign(5, [["e", early.id]]));
    relays[1].add(early);
    await clock.advance(SECOND);
    expect([verified.at(-1), runs]).toEqual([early.id, []]);
  });
});

test("an encrypted chain from a service's job to the pool's waits for the input that is being stored", async () => {
  let allow = (_: boolean) => {};
  const allowed = new Promise<boolean>((resolve) => (allow = resolve));
  let asked = 0;
  const { customer, provider, clock, relay, send, outcomes } = await openMarket({
    kind: 5050,
    id: "writer",
    access: { allows: async (_, action) => !action.startsWith("submit") || asked++ === 0 || allowed },
  });
  const service = new Keyring(new Identity(new Uint8Array(32).fill(7))).of("writer").pubkey;
  const ask = (to: string, input: string[]) => {
    const { tags, content } = customer.encryptedRequest(to, [input]);
    return customer.sign(5050, tags, content);
  };
  const parent = ask(service, text("first"));
  const child = ask(provider, ["i", parent.id, "job"]);
  relay.add(child);
  await send(parent);
  await clock.advance(5 * SECOND);
  allow(true);
  await clock.advance(20 * SECOND);
  expect(outcomes(child).map((event) => customer.decrypt(event))).toEqual(["[[first]]"]);
});

test("a commit that is repeated spends a customer's refusals once", async () => {
  const { customer, clock, send, told, stop, start } = await openMarket({ limits: { refusalsPerCustomerMinute: 2 } });
  await stop();
  await start();
  let failures = 2;
  const { save } = JobBatch.prototype;
  const spy = vi.spyOn(JobBatch.prototype, "save").mockImplementation(async function (this: JobBatch) {
    await save.call(this);
    if (this.touched.length > 0 && failures-- > 0) throw new OutageError("the disk is full");
  });
  onTestFinished(() => spy.mockRestore());
  const request = await send(customer.request("echo", [["i", "no id", "event"]]));
  await clock.advance(5 * SECOND);
  expect(told(request)).toEqual([expect.stringContaining("must be an event id")]);
});

test("a pool that has closed dials no relay for what its last commit posted", async () => {
  const { addRelay, customer, clock, send, told, stop, start } = await openMarket({ run: untilAborted });
  await stop();
  const { store, writer } = await start();
  const named = addRelay();
  const request = await send(customer.request("echo", [["relays", named.url]]));
  await clock.advance(2 * MINUTE);
  void store.write(() => sleep(clock, 30 * SECOND));
  await clock.advance(0);
  void writer.apply(request.id, { type: "dismiss", addressed: true });
  await stop();
  await clock.advance(SECOND);
  expect(named.connections).toBe(0);
  await start();
  expect(told(request, named)).toEqual(["The job was cancelled by its provider."]);
});
