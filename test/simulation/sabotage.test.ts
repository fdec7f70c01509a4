import { afterEach, expect, test, vi } from "vitest";
import { Correspondence } from "../../src/pool/correspondence.js";
import { Relays } from "../../src/pool/relays.js";
import { Round } from "../../src/pool/round.js";
import { holdOf } from "../../src/store/job-record.js";
import { Letters } from "../../src/store/letters.js";
import { explore } from "./simulate.js";
import { POOL } from "./world/keys.js";

// Each test breaks one safeguard of the product, to show that the simulation would notice.

const SEEDS = 200;

afterEach(() => void vi.restoreAllMocks());

test("it notices a pool that takes a report under any claim, and says how to replay that", async () => {
  const { apply } = Round.prototype;
  vi.spyOn(Round.prototype, "apply").mockImplementation(function (this: Round, entry, step) {
    const hold = holdOf(entry.record);
    const forged = hold && "worker" in step ? { ...step, worker: hold.worker, token: hold.token } : step;
    return apply.call(this, entry, forged);
  });
  await expect(explore(0, SEEDS)).rejects.toThrow(/^Seed (\d+) .*stale claim: .*SEED=\1 npx vitest run/s);
});

test("it notices an outbox that stores nothing", async () => {
  vi.spyOn(Letters.prototype, "add").mockResolvedValue();
  await expect(explore(0, SEEDS)).rejects.toThrow("lost: ");
});

test("it notices an outbox that makes a new event for each attempt", async () => {
  const { deliver } = Relays.prototype;
  let attempts = 0;
  const sent = new Set<string>();
  vi.spyOn(Relays.prototype, "deliver").mockImplementation(function (this: Relays, url, event) {
    const resend = sent.has(url + event.id);
    sent.add(url + event.id);
    const again = () => POOL.sign(POOL.hash({ ...event, created_at: event.created_at + ++attempts }));
    return deliver.call(this, url, resend ? again() : event);
  });
  await expect(explore(0, SEEDS)).rejects.toThrow("answered twice: ");
});

test("it notices a pool that does not encrypt", async () => {
  vi.spyOn(Correspondence.prototype, "seal").mockImplementation((_, text) => text);
  vi.spyOn(Correspondence.prototype, "unseal").mockImplementation((_, text) => text);
  await expect(explore(0, SEEDS)).rejects.toThrow(/leak: a relay.*leak: the database/s);
});
