import type { Command } from "commander";
import type { NodeView } from "../pool/admin/admin.js";
import { type CommonOptions, command } from "./command.js";
import { withPool } from "./find-pool.js";
import { formatTable, formatTime } from "./format.js";
import { printProgress, printResult } from "./output.js";

export function nodesCommand(): Command {
  return command("nodes", "List the nodes of a running pool, with their runners", "openagents nodes").action(
    (options: CommonOptions) =>
      withPool(async ({ admin }) => {
        const nodes = await admin.nodes();
        const head = ["KEY", "NAME", "STATE", "JOBS", "RUNNERS"];
        if (nodes.length > 0 || options.json) printResult(options, nodes, formatTable([head, ...nodes.map(rowOf)]));
        else printProgress("No node has been connected in the last hour.");
      }),
  );
}

/** The key is shown whole, since an allow-list needs it. */
function rowOf({ id, name, connected, seenAt, jobs, runners }: NodeView): string[] {
  const state = connected ? "connected" : `last seen ${formatTime(seenAt)}`;
  return [id, name, state, String(jobs), runners.map((runner) => runner.name).join(", ")];
}
