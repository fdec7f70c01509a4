import type { FormProblems } from "../template/form-fields.js";
import type { Sockets } from "../template/sockets.js";
import type { Invoice } from "../wallet/wallet.js";

/** A runner that the page can try. */
export interface RunnerForm {
  id: string;
  name: string;
  description: string;
  kind: string;
  sockets: Sockets;
  /** Whether a connected node offers it. */
  online: boolean;
}

/** One line of the streamed response to a trial, which is a test job. For `sent`, the text is the job's id. */
export type TrialEvent =
  | { type: "sent" | "result" | "error"; text: string }
  | { type: "feedback"; status: string; text: string }
  | { type: "problems"; problems: FormProblems }
  | { type: "invoice"; invoice: Invoice; play: boolean }
  | { type: "file"; name: string; mediaType: string; base64: string };
