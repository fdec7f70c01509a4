// A wallet service with play money. It prints a node's NWC setting, and pays each invoice that it reads, as a customer.
import { createInterface } from "node:readline";
import { startPlayMoney } from "../../dist/src/testing/play-money.js";

process.on("SIGTERM", () => process.exit());
const { bank, nwc } = await startPlayMoney();
console.log(nwc("provider"));
for await (const invoice of createInterface({ input: process.stdin })) bank.pay("customer", invoice);
