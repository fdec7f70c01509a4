import type { JSX } from "preact";
import type { JobStatus } from "../../pool/admin/admin.js";
import { Badge, type Tone } from "../../ui/components.js";

export const STATES: Record<JobStatus, { label: string; tone: Tone }> = {
  "awaiting-input": { label: "Awaiting input", tone: "waiting" },
  queued: { label: "Queued", tone: "waiting" },
  "awaiting-payment": { label: "Awaiting payment", tone: "waiting" },
  offered: { label: "Offered", tone: "busy" },
  claimed: { label: "Running", tone: "busy" },
  delayed: { label: "Delayed", tone: "waiting" },
  delivering: { label: "Delivering", tone: "waiting" },
  result: { label: "Done", tone: "good" },
  error: { label: "Failed", tone: "bad" },
  cancelled: { label: "Cancelled", tone: "quiet" },
  expired: { label: "Expired", tone: "quiet" },
};

export function State({ state }: { state: JobStatus }): JSX.Element {
  return <Badge tone={STATES[state].tone}>{STATES[state].label}</Badge>;
}
