import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { closing, served } from "../../wallet/rig.js";

test.each(["nip04", "nip44"] as const)("the SDK as it comes can use the service, with %s", async (scheme) => {
  vi.stubGlobal("WebSocket", WebSocket);
  for (const level of ["warn", "error"] as const) vi.spyOn(console, level).mockImplementation(() => {});
  onTestFinished(() => void vi.restoreAllMocks());
  const { NWCClient } = await import("@getalby/sdk/nwc");
  const { service } = await served({ schemes: [scheme] });
  const client = closing(new NWCClient({ nostrWalletConnectUrl: service.connect("customer") }));
  const { invoice } = await client.makeInvoice({ amount: 5000 });
  const { preimage } = await client.payInvoice({ invoice });
  expect(await client.lookupInvoice({ invoice })).toMatchObject({ state: "settled", amount: 5000, preimage });
  await expect(client.getBudget()).rejects.toMatchObject({ code: "NOT_IMPLEMENTED" });
});
