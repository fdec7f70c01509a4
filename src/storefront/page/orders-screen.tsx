import type { JSX } from "preact";
import { Ago, Badge, Empty } from "../../ui/components.js";
import { sats } from "../../ui/format.js";
import type { Order } from "./order.js";

export function OrdersScreen({ orders }: { orders: Order[] }): JSX.Element {
  return (
    <div class="narrow">
      <h1>My jobs</h1>
      <div class="card orders">
        {orders.length === 0 && (
          <Empty title="No jobs yet">
            <a href="#/">Pick a service</a> to start one.
          </Empty>
        )}
        {orders.map((order) => (
          <a key={order.id} href={`#/jobs/${order.id}`}>
            <span>
              <strong>{order.saved.service.title}</strong>
              <OrderFacts order={order} />
            </span>
            <OrderState order={order} />
          </a>
        ))}
      </div>
      <small>
        Your jobs and their keys are kept in this browser only. Clearing its data for this site removes them.
      </small>
    </div>
  );
}

export function OrderFacts({ order: { saved, billed } }: { order: Order }): JSX.Element {
  return (
    <small class="facts">
      {saved.summary && <span class="summary">{saved.summary}</span>}
      <Ago time={saved.handle.request.created_at * 1000} /> {billed > 0 && `· ${sats(billed)}`}
    </small>
  );
}

export function OrderState({ order: { saved, stage } }: { order: Order }): JSX.Element {
  if (saved.state === "done") return <Badge tone="good">Done</Badge>;
  if (saved.claimed) return <Badge tone="quiet">Refund claimed</Badge>;
  if (saved.owed) return <Badge tone="bad">Refund due</Badge>;
  if (saved.state === "failed") return <Badge tone="bad">Failed</Badge>;
  if (saved.state === "cancelled") return <Badge tone="quiet">Cancelled</Badge>;
  if (stage === "payment-required") return <Badge tone="waiting">Awaiting payment</Badge>;
  if (stage === "queued") return <Badge tone="waiting">In the queue</Badge>;
  return <Badge tone="busy">{stage ? "Running" : "Sent"}</Badge>;
}
