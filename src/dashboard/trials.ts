import { messageOf } from "../base/errors.js";
import { type CallInput, Client, type Sockets, secretKeySigner } from "../client/index.js";
import type { DashboardDeps } from "../pool/admin/dashboard-hook.js";
import { isPublishable, relayLabel } from "../relay-client/url.js";
import { readForm } from "../template/read-form.js";
import type { ActionTemplate } from "../template/template.js";
import type { TrialEvent } from "./views.js";

/** The most that a trial's form, or its result, may have. Both are held in the pool's memory. */
export const MAX_TRIAL_BYTES = 32 * 1024 * 1024;

export interface Trial {
  action: ActionTemplate;
  /** The submitted form: the sockets' fields, and `encrypt`. */
  values: FormData;
  /** Whether the page can pay with play money. */
  play: boolean;
  /** Aborting it cancels the job. */
  signal: AbortSignal;
  report(event: TrialEvent): Promise<unknown>;
}

/**
 * Sends a test job through the pool's relays, as a customer would, and reports its progress. It is signed with the
 * pool's own key, which every allow-list admits.
 */
export async function runTrial(
  { relays, pubkey, secretKey }: Pick<DashboardDeps, "relays" | "pubkey" | "secretKey">,
  { action, values, play, signal, report }: Trial,
): Promise<unknown> {
  const client = new Client({ relays: [...relays.urls], signer: secretKeySigner(secretKey) });
  try {
    const { input, problems } = readForm(action.sockets, values);
    if (Object.keys(problems).length > 0) return await report({ type: "problems", problems });
    const job = await client.call({ ...action, name: "", provider: pubkey }, input as CallInput<Sockets>, {
      encrypt: values.has("encrypt"),
      maxFileBytes: MAX_TRIAL_BYTES,
      onInvoice: (invoice) => report({ type: "invoice", invoice, play }),
      signal,
    });
    await report({ type: "sent", text: job.id });
    for await (const { status, text } of job.feedback()) {
      if (status !== "error" && status !== "success") await report({ type: "feedback", status, text });
    }
    const { content, file } = await job.result();
    if (!file) return await report({ type: "result", text: content });
    const base64 = Buffer.from(await file.arrayBuffer()).toString("base64");
    return await report({ type: "file", name: file.name, mediaType: file.type, base64 });
  } catch (error) {
    return await report({ type: "error", text: withRelayLabels(messageOf(error)) });
  } finally {
    await client.close();
  }
}

/** Strips every relay's address in a text of its query. */
function withRelayLabels(text: string): string {
  return text.replace(/\bwss?:\/\/\S+/g, (url) => (URL.canParse(url) && !isPublishable(url) ? relayLabel(url) : url));
}
