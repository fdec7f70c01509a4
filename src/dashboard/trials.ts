import { messageOf } from "../base/errors.js";
import { CallError, Client, secretKeySigner } from "../client/index.js";
import type { DashboardDeps } from "../pool/admin/dashboard-hook.js";
import { inputFromText } from "../template/from-text.js";
import type { ActionTemplate } from "../template/template.js";
import type { Trial, TrialEvent } from "./views.js";

/**
 * Sends a test job through the pool's relays, as a customer would, and yields its progress. It is signed with the
 * pool's own key, which every allow-list admits. The signal cancels the job.
 */
export async function* runTrial(
  { relays, pubkey, secretKey }: Pick<DashboardDeps, "relays" | "pubkey" | "secretKey">,
  action: ActionTemplate,
  { values, encrypt }: Trial,
  signal: AbortSignal,
): AsyncGenerator<TrialEvent> {
  const client = new Client({ relays: [...relays.urls], signer: secretKeySigner(secretKey) });
  try {
    const offered = { ...action, name: "", provider: pubkey };
    const job = await client.call(offered, inputFromText(action.sockets, values), {
      encrypt: encrypt ?? false,
      signal,
    });
    yield { type: "sent", text: job.id };
    for await (const { status, text } of job.feedback()) {
      if (status !== "error" && status !== "success") yield { type: "feedback", status, text };
    }
    yield { type: "result", text: (await job.result()).content };
  } catch (error) {
    const price = error instanceof CallError && error.charge?.amount;
    const text = price
      ? `The runner asks for ${price} msats, and the dashboard has no wallet. Use \`openagents ask\`.`
      : messageOf(error);
    yield { type: "error", text };
  } finally {
    await client.close();
  }
}
