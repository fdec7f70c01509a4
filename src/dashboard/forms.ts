import { hash } from "node:crypto";
import { toText } from "../base/json.js";
import type { NodeView } from "../pool/admin/admin.js";
import type { ActionTemplate } from "../template/template.js";
import type { RunnerForm } from "./views.js";

/**
 * Returns the runners that can be tried, by their forms' ids. An id depends only on the runner's name, so that it
 * outlasts a restart with other sockets or another description.
 */
export function runnerForms(nodes: NodeView[]): Map<string, { form: RunnerForm; action: ActionTemplate }> {
  // A later entry replaces an earlier one, so connected and recently seen nodes go last.
  const sorted = nodes.toSorted((a, b) => Number(a.connected) - Number(b.connected) || a.seenAt - b.seenAt);
  return new Map(
    sorted.flatMap(({ runners, connected }) =>
      runners.flatMap(({ action }) => {
        if (!action) return [];
        const { meta, sockets } = action;
        const name = toText(meta.name || meta.id);
        const id = hash("sha256", name).slice(0, 16);
        const about = { description: toText(meta.description), kind: toText(meta.kind) };
        return [[id, { action, form: { id, name, ...about, sockets, online: connected } }]];
      }),
    ),
  );
}
