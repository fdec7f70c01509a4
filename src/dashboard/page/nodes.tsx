import type { JSX } from "preact";
import { toText } from "../../base/json.js";
import type { NodeView, RunnerView } from "../../pool/admin/admin.js";
import { Ago, Badge, Card, Empty, Key } from "../../ui/components.js";
import { count } from "../../ui/format.js";
import { useLive } from "./api.js";
import { type Column, Loaded, Table } from "./components.js";
import { jobsLink } from "./route.js";

const COLUMNS: Column<RunnerView>[] = [
  { title: "Runner", class: "third", cell: ({ name }) => <a href={jobsLink({ runner: name })}>{name}</a> },
  { title: "Description", class: "wide", cell: ({ action }) => toText(action?.meta.description) },
  {
    title: "Kinds",
    class: "number",
    cell: ({ kinds }) => (kinds.length > 3 ? `${count(kinds.length)} kinds` : kinds.join(", ")),
  },
];

export function NodesScreen(): JSX.Element {
  return (
    <Loaded live={useLive<NodeView[]>("nodes")}>
      {(nodes) =>
        nodes.length > 0 ? (
          nodes.map((node) => <Node key={node.id} node={node} />)
        ) : (
          <Empty title="No node has joined">Start one whose POOL_ADDRESS and POOL_PORT name this pool.</Empty>
        )
      }
    </Loaded>
  );
}

function Node({ node }: { node: NodeView }): JSX.Element {
  const state = node.connected ? (
    <Badge tone="good">Connected</Badge>
  ) : (
    <Badge tone="bad">
      Last seen <Ago time={node.seenAt} />
    </Badge>
  );
  return (
    <Card title={node.name || "A node with no name"} aside={state}>
      <p class="body">
        <small>
          <Key value={node.id} /> · {count(node.jobs)} running {node.description && `· ${node.description}`}
        </small>
      </p>
      <Table columns={COLUMNS} rows={node.runners} keyOf={({ name, kinds }) => `${name} ${kinds}`} />
    </Card>
  );
}
