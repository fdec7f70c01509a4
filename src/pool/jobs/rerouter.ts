import type { Logger } from "../../base/logger.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { JobWriter } from "./job-writer.js";

const PAGE = 200;

/**
 * Gives a function that has the waiting jobs checked against new runners, a page to a commit. A runner that brings
 * no new filter shares a queue, so it matters only to the jobs that wait in the runners' own queues.
 */
export function rerouting({
  store,
  writer,
  log,
}: {
  store: Store;
  writer: JobWriter;
  log: Logger;
}): (newFilter: boolean) => void {
  let last: Promise<unknown> = Promise.resolve();
  let pending = false;
  let everyJob = false;

  const pass = async (): Promise<void> => {
    const all = everyJob;
    pending = everyJob = false;
    // A write, so that it comes after any round that routed its jobs by the earlier runners.
    for (let seq: number | undefined = 0; seq !== undefined; ) {
      const after: number = seq;
      const page = await store.write((tx) => tx.jobs.openAfter(after, PAGE));
      const affected = page.filter(({ record }) => all || record.account || record.declinedBy.length > 0);
      await Promise.all(affected.map(({ id }) => writer.apply(id, { type: "reroute" })));
      seq = page.at(-1)?.seq;
    }
  };

  return (newFilter) => {
    everyJob ||= newFilter;
    if (pending) return;
    pending = true;
    last = last.then(() => inBackground(pass(), log));
  };
}
