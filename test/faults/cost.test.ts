import { expect, test } from "vitest";
import { SECOND, toSeconds } from "../../src/base/clock.js";
import type { Identity } from "../../src/nostr/identity.js";
import { CUSTOMER } from "../simulation/world/keys.js";
import { scene } from "./scene.js";

const madeUpId = (number: number) => number.toString(16).padStart(64, "f");

test("jobs whose inputs never come do not delay a new job's input", async () => {
  const { world, clock, relay } = await scene({ nodes: 1, latency: 80 });
  const sign = (author: Identity, kind: number, tags: string[][]) =>
    author.sign({ kind, tags, content: "", created_at: toSeconds(clock.now()) });
  const needing = (author: Identity, id: string, type: string) =>
    sign(author, 5003, [
      ["param", "run-on", "parallel"],
      ["param", "script", "{}"],
      ["i", id, type],
    ]);
  for (let n = 0; n < 1200; n++) relay.add(needing(CUSTOMER.child(`${n % 100}`), madeUpId(n), "job"));
  await clock.advance(30 * SECOND);

  const note = sign(CUSTOMER, 1, []);
  const honest = needing(CUSTOMER.child("honest"), note.id, "event");
  relay.add(note, honest);
  expect(await world.until(() => world.runsOf(honest).length > 0)).toBeLessThan(2 * SECOND);
});
