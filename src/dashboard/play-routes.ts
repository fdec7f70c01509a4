import { Hono } from "hono";
import { messageOf } from "../base/errors.js";

/** A sandbox's account of play money. Both methods throw if the play bank refuses. */
export interface SandboxAccount {
  pay(bolt11: string): unknown;
  /** Returns an invoice that pays into the account. */
  invoice(msats: number): string;
}

/** Lets a sandbox's pages pay, and be refunded, in play money. */
export function playRoutes(account: SandboxAccount): Hono {
  return new Hono()
    .post("/pay", async (c) => {
      account.pay(String((await c.req.json()).bolt11));
      return c.json({});
    })
    .post("/invoice", async (c) => c.json({ bolt11: account.invoice(Number((await c.req.json()).msats)) }))
    .onError((error, c) => c.json({ error: messageOf(error) }, 400));
}
