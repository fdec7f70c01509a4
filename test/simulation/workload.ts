import { MINUTE, SECOND } from "../../src/base/clock.js";
import type { JobSpec, Order } from "./world/customer.js";
import type { World } from "./world/world.js";

/** Strict relays refuse larger events for good. */
export const RELAY_BYTES = 16_000;

/** Schedules all sorts of requests within `span` from now, and returns their times. */
export function scheduleWorkload(world: World, span: number, jobs: number, subJobs: boolean) {
  const { clock, random, customer, relays } = world;
  const someRelays = () => (random.chance(0.5) ? relays : [random.pick(relays)]);
  const moments = Array.from({ length: 6 }, () => random.between(0, span));
  const times = Array.from({ length: jobs }, () => random.pick(moments) + random.duration(SECOND));

  for (const time of times) {
    clock.after(time, () => {
      const free = randomSpec(world);
      const spec = world.nodes[0]?.wallet && random.chance(0.7) ? { ...free, ...randomTerms(world, free) } : free;
      const sent = world.tools && random.chance(0.5) ? asCall(spec) : spec;
      const order = customer.draft(subJobs ? sent : { ...sent, buys: undefined });
      const cancels = random.chance(0.12);
      order.cancelled = cancels;
      world.note(
        `the customer drafts ${order.id.slice(0, 8)} ${JSON.stringify({ ...order.spec, parent: spec.parent?.spec.text })}`,
      );
      // A request that is held back may be overtaken by its cancellation, or by a job that is chained to it.
      clock.after(random.chance(0.2) ? random.duration(10 * SECOND) : 0, () => customer.send(order, someRelays()));
      if (cancels) clock.after(random.duration(20 * SECOND), () => customer.cancel(order, someRelays()));
    });
  }
  return times;
}

/** Whether the contract allows that no runner ever takes it. */
export function mayGoUntaken(world: World, { cancelled, spec }: Order) {
  return cancelled || spec.ttl !== undefined || spec.declinedBy?.length === world.nodes.length;
}

/** A call has no expiration, relays or job input, so it pays its invoices rather than wait out their whole time. */
function asCall({ service, ttl, relays, parent, ...spec }: JobSpec): JobSpec {
  return { ...spec, call: true, paysAfter: spec.paysAfter ?? 0 };
}

function randomTerms({ random }: World, { ttl }: JobSpec): JobSpec {
  // A price is above any extra, so the sum that has been paid shows which of them it holds.
  const terms = () => ({
    price: random.chance(0.85) ? 1000 * random.between(5, 9) : undefined,
    extra: random.chance(0.25) ? 1000 * random.between(1, 4) : undefined,
  });
  const never = random.chance(0.06);
  return {
    ...terms(),
    // A request that expires soon gets an invoice that expires soon.
    ttl: never ? (ttl ?? 40 * SECOND) : ttl,
    paysAfter: never ? undefined : random.duration(20 * SECOND),
    ...random.pick<JobSpec>([{ cancelsOnPaying: true }, { cancelsOnRunning: true }, ...Array(8).fill({})]),
    claims: random.pick(["invoice", "address", "address", undefined] as const),
    buys: random.chance(0.15)
      ? { ...terms(), duration: random.duration(10 * SECOND), budget: random.pick([0, 7000, 13_000, 13_000]) }
      : undefined,
  };
}

function randomSpec(world: World): JobSpec {
  const { random, nodes, customer } = world;
  const sometimes = <Value>(probability: number, value: Value) => (random.chance(probability) ? value : undefined);
  const parent = sometimes(0.2, random.pick([...customer.orders.values()].filter(({ spec }) => !spec.call)));
  const service = sometimes(0.25, "serial" as const);
  // Nodes that share a key are one runner to the pool, so they decline together.
  const keys = nodes.filter(() => random.chance(0.5)).map(({ key }) => key);
  return {
    service,
    parent,
    scheme: sometimes(parent?.spec.scheme ? 0.8 : 0.35, random.pick(["nip04", "nip44"] as const)),
    duration: random.chance(0.4) ? random.between(5 * SECOND, (service ? 15 : 30) * SECOND) : random.duration(SECOND),
    ttl: parent && mayGoUntaken(world, parent) ? MINUTE : sometimes(0.12, random.between(2 * SECOND, 40 * SECOND)),
    declinedBy: sometimes(
      0.2,
      nodes.flatMap(({ key, name }) => (keys.includes(key) ? name : [])),
    ),
    declining: sometimes(0.4, random.pick(["throw", "hang"] as const)),
    declines: sometimes(0.3, [1, 2]),
    blocks: sometimes(0.05, random.between(3 * SECOND, 30 * SECOND)),
    throws: sometimes(0.15, random.between(1, 3)),
    fails: sometimes(0.08, true),
    crashes: sometimes(0.01, true),
    chatty: sometimes(0.2, true),
    padding: sometimes(0.12, RELAY_BYTES),
    relays: sometimes(0.2, [random.pick(world.relays).url]),
    addressed: sometimes(0.3, true),
  };
}
