import { MINUTE } from "../../src/base/clock.js";
import { MONEY_ALWAYS, MONEY_EVENTUALLY } from "./money.js";
import { mayGoUntaken } from "./workload.js";
import { type Order, SECRET, type Wish } from "./world/customer.js";
import { RETRIES, type Result, SERVICES, TIMEOUT } from "./world/runner.js";
import type { World } from "./world/world.js";

/** Gives a line for each breach. */
export type Invariant = (world: World) => AsyncIterable<string> | Iterable<string>;

const orders = (world: World) => [...world.customer.orders.values()];
const resultsOf = (order: Order) => order.outcomes.filter(({ type }) => type === "result");

/** These hold once the faults are over and the work is done. */
const EVENTUALLY: Record<string, Invariant> = {
  ...MONEY_EVENTUALLY,

  async *lost(world) {
    for (const order of orders(world)) {
      const [outcome] = order.outcomes;
      if (outcome ? outcome.relays.size === world.relays.length : await mayBeSilent(world, order)) continue;
      yield `${order.wish.text} ${outcome ? "has its outcome on only some relays" : "has no outcome"}`;
    }
  },
};

/** These hold at every moment. */
const ALWAYS: Record<string, Invariant> = {
  ...MONEY_ALWAYS,

  *"answered twice"(world) {
    for (const { wish, outcomes } of orders(world)) {
      if (outcomes.length > 1) yield `${wish.text} has ${outcomes.length} outcomes`;
    }
  },

  *"stale claim"(world) {
    for (const order of orders(world)) {
      const current = world.claims.offersOf(order.id).at(-1)?.token;
      for (const { text } of resultsOf(order)) {
        if (world.claims.tokenOf(text) !== current) yield `${order.wish.text} has the result of an earlier claim`;
      }
    }
  },

  *"needless run"(world) {
    // With several pools, a node can spend its whole lease on trying the one that is down.
    if (world.nodeLost || world.pools.length > 1) return;
    for (const order of orders(world)) {
      if (dependsOnWallet(world, order)) continue;
      const runs = world.runsOf(order).length;
      if (runs > 1 + (order.wish.throws ?? 0)) yield `${order.wish.text} ran ${runs} times`;
    }
  },

  *"wrong outcome"(world) {
    for (const order of orders(world)) {
      for (const { type, text } of order.outcomes) {
        const right = type === "result" ? isOwnResult(world, order, JSON.parse(text)) : isDeserved(world, order, text);
        if (!right) yield `${order.wish.text} ended in ${text.trim()}`;
      }
    }
  },

  *leak({ relays, disk, poolLines }) {
    const places = {
      "a relay": relays.map(({ received }) => JSON.stringify(received)),
      "the database": [...disk.texts],
      "the pool's log": poolLines,
    };
    for (const [place, texts] of Object.entries(places)) {
      if (texts.some((text) => text.includes(SECRET))) yield `${place} was given an encrypted job's plain text`;
    }
  },

  *exception({ poolLines }) {
    yield* poolLines.filter((line) => line.includes('"stack"'));
  },
};

export async function isSettled(world: World) {
  return (await check(world, EVENTUALLY)).length === 0;
}

export function breaches(world: World) {
  return check(world, { ...EVENTUALLY, ...ALWAYS });
}

/** Fills every slot of every node, which shows that no fault has cost one for good. It leaves the jobs running. */
export async function idleSlots(world: World) {
  const lines = [];
  // A job for one service might free what holds up the other, so either may go first.
  for (const { resolved, concurrency } of world.random.chance(0.5) ? SERVICES : SERVICES.toReversed()) {
    const wish = { service: resolved.config.meta.name, duration: TIMEOUT } as Wish;
    const probes = Array.from({ length: concurrency * world.nodes.length }, () => world.customer.ask(wish));
    const waiting = () => probes.filter((probe) => world.runsOf(probe).length === 0).length;
    await world.until(() => waiting() === 0, MINUTE).catch(() => {});
    if (waiting() > 0) lines.push(`idle slot: ${waiting()} ${wish.service} jobs wait, though there is room for them`);
  }
  return lines;
}

async function check(world: World, invariants: Record<string, Invariant>) {
  const lines = [];
  for (const [name, invariant] of Object.entries(invariants)) {
    for await (const line of invariant(world)) lines.push(`${name}: ${line}`);
  }
  return lines;
}

/** A job that is cancelled or expires before the pool has heard a claim ends with no event, though it may have run. */
async function mayBeSilent(world: World, order: Order) {
  if (!mayGoUntaken(world, order) || order.answers.length > 0) return false;
  if (world.runsOf(order).length === 0) return true;
  const record = (await world.disk.inspect((tables) => tables.jobs.find(order.id)))?.record;
  return record?.state.name === "finished" && !record.takenBy;
}

function isOwnResult(world: World, { id, wish }: Order, { run, text, input }: Result) {
  const { parent } = wish;
  // A result that no relay took is still the job's result, and serves as an input.
  const chained = !parent || parent.wish.padding || input === resultsOf(parent)[0]?.text;
  return world.runs[run]?.job === id && text === wish.text && chained;
}

/** A run that needs a wallet on its way may fail with it, and be retried. */
function dependsOnWallet({ walletLost }: World, { wish }: Order) {
  return walletLost && (wish.extra || wish.buys);
}

/** No fault but the loss of three nodes may turn a sound job into an error. */
function isDeserved(world: World, order: Order, error: string) {
  const { fails, throws = 0, service, life, padding, parent, price, buys } = order.wish;
  // Once it has been quoted, a job goes by its invoice's time, and once that is paid it has a day.
  const quoted = service !== "serial" && order.bills.some(({ msats }) => msats === price);
  const needsMore = buys && (buys.price ?? 0) + (buys.extra ?? 0) > buys.budget;
  const causes: [RegExp, unknown][] = [
    [/Cannot do/, fails],
    [/The job failed/, throws > (service === "serial" ? 0 : RETRIES)],
    [/cancelled by its customer/, order.cancelled],
    [/request expired/, life && !quoted],
    [/invoice expired unpaid/, order.bills.some(({ paid }) => !paid)],
    [/no budget|the budget has/, needsMore],
    [/The job failed/, dependsOnWallet(world, order)],
    // A payment that may have been sent is not sent again, so its run waits for it in vain.
    [/took longer|when its time was up/, buys && (world.walletLost || world.nodeLost)],
    [/every relay refused/, padding],
    [/has no result/, parent && resultsOf(parent).length === 0],
    [/is encrypted, so only/, parent?.wish.scheme && !order.wish.scheme],
    [/node was lost/, world.nodeLost || world.pools.length > 1],
  ];
  return causes.some(([pattern, applies]) => applies && pattern.test(error));
}
