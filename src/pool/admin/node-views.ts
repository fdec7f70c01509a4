import { MINUTE } from "../../base/clock.js";
import { JobMatcher } from "../../nip90/filter.js";
import type { Tables } from "../../store/tables/tables.js";
import { LEASE_AFTER_DROP } from "../nodes/node-session.js";
import type { NodeView, RunnerView } from "./admin.js";

/** A polling node counts as connected if it has polled within this time. Its polls are recorded once a minute. */
const POLLING_WITHIN = 2 * MINUTE;

/** Lists the pool's nodes with their runners. `now` must come from the database's clock, as leases do. */
export async function nodeViews(tables: Tables, now: number): Promise<NodeView[]> {
  const stats = tables.stats;
  const runners = await stats.runners();
  const announced = new Map((await tables.nodes.announcedSince(0)).map((node) => [node.id, node]));
  // A dropped connection shortens its lease to `LEASE_AFTER_DROP`, so a longer lease means a live connection.
  const leased = await stats.leasedBeyond(now + LEASE_AFTER_DROP);
  const claims = await stats.claimCounts();

  const views: NodeView[] = [];
  for (const id of new Set([...announced.keys(), ...runners.map(({ node }) => node)])) {
    const own = runners.filter(({ node }) => node === id);
    const { profile, announcedAt = 0 } = announced.get(id) ?? {};
    const actions = await stats.actionsOf(id);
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
      jobs: claims.reduce((sum, { worker, count }) => sum + (worker.startsWith(id) ? count : 0), 0),
      seenAt: streams ? now : Math.max(announcedAt, ...own.map(({ seenAt }) => seenAt)),
      runners: [...named.values()],
    });
  }
  return views.sort((a, b) => a.name.localeCompare(b.name) || a.id.localeCompare(b.id));
}
