import { MINUTE } from "../../base/clock.js";
import { JobMatcher } from "../../nip90/filter.js";
import type { Tables } from "../../store/tables/tables.js";
import { LEASE_AFTER_DROP } from "../nodes/node-session.js";
import type { NodeView, RunnerView } from "./admin.js";

/** A polling node has no connection to show. Its polls are noted once a minute. */
const POLLING_WITHIN = 2 * MINUTE;

/** `now` is the database's. */
export async function nodeViews(tables: Tables, now: number): Promise<NodeView[]> {
  const census = tables.stats;
  const runners = await census.runners();
  const announced = new Map((await tables.nodes.announcedSince(0)).map((node) => [node.id, node]));
  // A connection that drops cuts its worker's lease to this, and a live one's is always longer.
  const leased = await census.leasedBeyond(now + LEASE_AFTER_DROP);
  const holds = await census.claimCounts();

  const views: NodeView[] = [];
  for (const id of new Set([...announced.keys(), ...runners.map(({ node }) => node)])) {
    const own = runners.filter(({ node }) => node === id);
    const { profile, announcedAt = 0 } = announced.get(id) ?? {};
    const actions = await census.actionsOf(id);
    const named = new Map<string, RunnerView>();
    for (const [name, action] of actions) named.set(name, { name, kinds: [Number(action.meta.kind)], action });
    for (const { name, filter } of own.filter(({ name }) => name))
      named.set(name, { name, kinds: new JobMatcher(filter).kinds(), action: actions.get(name) });
    const polls = own.some(({ name, seenAt }) => !name && seenAt > now - POLLING_WITHIN);
    const streams = leased.some((worker) => worker.startsWith(id));
    views.push({
      id,
      name: profile?.name ?? "",
      description: profile?.description ?? "",
      connected: streams || polls,
      jobs: holds.reduce((sum, { worker, count }) => sum + (worker.startsWith(id) ? count : 0), 0),
      seenAt: streams ? now : Math.max(announcedAt, ...own.map(({ seenAt }) => seenAt)),
      runners: [...named.values()],
    });
  }
  return views.sort((a, b) => a.name.localeCompare(b.name) || a.id.localeCompare(b.id));
}
