import type { JSX } from "preact";
import type { RelayView } from "../../pool/admin/admin.js";
import { Badge, Card } from "../../ui/components.js";
import { count } from "../../ui/format.js";
import { useLive } from "./api.js";
import { type Column, Loaded, Table } from "./components.js";

const COLUMNS: Column<RelayView>[] = [
  { title: "Relay", cell: ({ url }) => url },
  {
    title: "State",
    cell: ({ connected }) => (
      <Badge tone={connected ? "good" : "bad"}>{connected ? "Connected" : "Not connected"}</Badge>
    ),
  },
  { title: "Outbox", class: "number", cell: ({ outbox }) => count(outbox) },
];

export function RelaysScreen(): JSX.Element {
  return (
    <>
      <Card title="Relays">
        <Loaded live={useLive<RelayView[]>("relays")}>
          {(relays) => <Table columns={COLUMNS} rows={relays} keyOf={({ url }) => url} />}
        </Loaded>
      </Card>
      <small>
        The outbox holds what a relay has yet to acknowledge, and sends it again for up to a day. A pool connects once
        it has a runner, or something to send.
      </small>
    </>
  );
}
