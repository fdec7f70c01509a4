import { onTestFinished } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { defineRunner } from "../../src/index.js";
import { startNetwork } from "../../src/testing/index.js";
import { PlayBank, PlayWallet } from "../../src/testing/play-wallet/index.js";
import { FaultyRelay } from "../support/faulty-relay.js";
import { Stranger } from "./rig.js";

export const TEXT = { in: { text: { type: "string", required: true } } } as const;

/** A relay, a pool and play money, with a node that has these runners. */
export async function shopWith(...runners) {
  const network = await startNetwork();
  onTestFinished(network.close);
  await network.join(runners);
  return network;
}

/** A runner with one slot, whose jobs wait until `open` is called. `started` has the texts of those that began. */
export function gatedRunner(options = {}) {
  let open = () => {};
  const gate = new Promise<void>((resolve) => {
    open = resolve;
  });
  const started: string[] = [];
  const runner = defineRunner({
    name: "gated",
    sockets: TEXT,
    ...options,
    async run({ input }) {
      started.push(input.text);
      await gate;
      return input.text.toUpperCase();
    },
  });
  return { runner, open, started };
}

/** A provider whose events a test writes by hand, on a loopback relay, and a bank for its invoices. */
export async function foreignShop() {
  const relay = new FaultyRelay();
  await relay.listen();
  onTestFinished(() => relay.close());
  const bank = new PlayBank({ clock: systemClock });
  bank.deposit("shop");
  bank.deposit("customer", 100_000);
  const invoice = (msats) => bank.issue("shop", { msats, description: "", ttl: 600_000 }).bolt11;
  return { relay, provider: new Stranger(relay), bank, invoice, wallet: new PlayWallet(bank, "customer") };
}

/** An action as OpenAgents' SDKs announce one. `main` tells apart those that share the `run-on`. */
export function foreignAction(name, main = name, meta = {}) {
  const tags = [
    ["param", "run-on", "openagents/extism-runtime"],
    ["param", "main", main],
  ];
  return {
    template: JSON.stringify({ kind: 5003, tags }),
    sockets: {},
    meta: { name, kind: 5003, tags: ["tool"], ...meta },
  };
}

/** Answers as OpenAgents' pool does: the result, `success`, and only then the invoice. */
export function answerThenInvoice(provider, request, msats, bolt11) {
  provider.reply(request, 6003, "done", [["d", "node"]]);
  provider.reply(request, 7000, "", [["status", "success"]]);
  provider.reply(request, 7000, "", [
    ["status", "request-payment"],
    ["amount", String(msats), bolt11, "bitcoin", "lightning"],
  ]);
}
