import { messageOf } from "../base/errors.js";
import { CallError, Client, secretKeySigner } from "../client/index.js";
import type { DashboardDeps } from "../pool/start.js";
import { inputFromText } from "../template/from-text.js";
import type { ActionTemplate } from "../template/template.js";
import type { Trial, TrialEvent } from "./views.js";

/**
 * Sends a job through the pool's relays as a customer would, and tells how it goes. The pool's own key signs it,
 * which every allow-list lets in. The signal cancels it.
 */
export async function* runTrial(
  { pool, secretKey }: DashboardDeps,
  action: ActionTemplate,
  { values, encrypt }: Trial,
  signal: AbortSignal,
): AsyncGenerator<TrialEvent> {
  const client = new Client({ relays: [...pool.relays.urls], signer: secretKeySigner(secretKey) });
  try {
    const offered = { ...action, name: "", provider: pool.pubkey };
    const job = await client.call(offered, inputFromText(action.sockets, values), { encrypt, signal });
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
