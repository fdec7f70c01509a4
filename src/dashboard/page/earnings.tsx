import type { JSX } from "preact";
import type { EarningsReport, PaymentTotals } from "../../pool/admin/admin.js";
import { Card, Empty } from "../../ui/components.js";
import { sats } from "../../ui/format.js";
import { useLive } from "./api.js";
import { type Column, Figure, Loaded, Table } from "./components.js";
import { Debts } from "./debts.js";

const SUMS: { key: keyof PaymentTotals; title: string; note: string; wide?: true }[] = [
  { key: "earned", title: "Earned", note: "for jobs that are done" },
  { key: "held", title: "Held", note: "for jobs that are open", wide: true },
  { key: "owed", title: "Owed", note: "to customers" },
  { key: "refunded", title: "Refunded", note: "to customers", wide: true },
];

const AMOUNTS = SUMS.map(
  ({ key, title, wide }): Column<PaymentTotals> => ({
    title,
    class: wide ? "wide number" : "number",
    cell: (totals) => (totals[key] ? sats(totals[key]) : "–"),
  }),
);

export function EarningsScreen(): JSX.Element {
  return (
    <Loaded live={useLive<EarningsReport>("earnings", 15_000)}>
      {({ total, byRunner, byDay }) => (
        <>
          <div class="figures">
            {SUMS.map(({ key, title, note }) => (
              <Figure label={title} note={note}>
                {sats(total[key])}
              </Figure>
            ))}
          </div>
          {byRunner.length === 0 ? (
            <Empty title="No payments yet">To charge for jobs, set NWC and PRICE_MSATS on a node.</Empty>
          ) : (
            <>
              <Debts title="Owed to customers" state="owed" />
              <Debts title="Refunds" state="refunded" />
              <div class="halves">
                <Sums title="By runner" heading="Runner" rows={byRunner} nameOf={({ runner }) => runner} />
                <Sums title="By day" heading="Day (UTC)" rows={byDay.slice(0, 31)} nameOf={({ day }) => day} />
              </div>
            </>
          )}
        </>
      )}
    </Loaded>
  );
}

function Sums<Row extends PaymentTotals>(props: {
  title: string;
  heading: string;
  rows: Row[];
  nameOf(row: Row): string;
}): JSX.Element {
  const { title, heading, rows, nameOf } = props;
  return (
    <Card title={title}>
      <Table<Row> columns={[{ title: heading, cell: nameOf }, ...AMOUNTS]} rows={rows} keyOf={nameOf} />
    </Card>
  );
}
