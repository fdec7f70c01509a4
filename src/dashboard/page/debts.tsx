import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { PaymentPage, PaymentView } from "../../pool/admin/admin.js";
import { Ago, Card, Key } from "../../ui/components.js";
import { sats } from "../../ui/format.js";
import { useLive } from "./api.js";
import { type Column, Loaded, Table } from "./components.js";

const COLUMNS: Column<PaymentView>[] = [
  {
    title: "Job",
    cell: ({ job }) => (
      <a href={`#/jobs/${job}`}>
        <Key value={job} />
      </a>
    ),
  },
  { title: "Why", cell: ({ reason }) => reason },
  { title: "Runner", class: "wide", cell: ({ runner }) => runner },
  { title: "Customer", class: "wide", cell: ({ customer }) => <Key value={customer} /> },
  { title: "Paid", class: "wide number", cell: ({ time }) => <Ago time={time} /> },
  { title: "Amount", class: "number", cell: ({ msats }) => sats(msats) },
];

/** Lists the payments that are owed, or those that were refunded, oldest first. */
export function Debts({ title, state }: { title: string; state: "owed" | "refunded" }): JSX.Element {
  const [after, setAfter] = useState<PaymentPage["next"]>();
  const live = useLive<PaymentPage>(
    `payments?state=${state}${after ? `&time=${after.time}&hash=${after.hash}` : ""}`,
    5000,
  );
  const next = live.data?.next;
  const paging = (after || next) && (
    <button type="button" onClick={() => setAfter(next)}>
      {next ? "Newer" : "Oldest"}
    </button>
  );
  return (
    <Card title={title} aside={paging}>
      <Loaded live={live}>
        {({ payments }) =>
          payments.length > 0 ? (
            <Table columns={COLUMNS} rows={payments} keyOf={({ hash }) => hash} />
          ) : (
            <p class="body">
              <small>None.</small>
            </p>
          )
        }
      </Loaded>
    </Card>
  );
}
