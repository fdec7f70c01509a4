import type { Charge, FeedbackReply, JobReply, ResultReply } from "./reply.js";

/** How far one worker has got with a request. Here a worker is a provider, or one node of a provider's pool. */
export interface WorkerProgress {
  provider: string;
  node: string;
  status: "PROCESSING" | "PAYMENT_REQUIRED" | "PARTIAL" | "SUCCESS" | "ERROR";
  /** `acceptedAt` is the time of its first reply, and `timestamp` that of its last. */
  acceptedAt: number;
  timestamp: number;
  result?: ResultReply;
  /** The feedback that has a text, in the order in which it was sent. */
  logs: FeedbackReply[];
  charges: (Charge & { id: string })[];
}

/** Sums up the replies by worker. Relays deliver events in any order, so the replies are sorted first. */
export function progressByWorker(replies: readonly JobReply[]): WorkerProgress[] {
  const byWorker = new Map<string, [JobReply, ...JobReply[]]>();
  for (const reply of replies.toSorted((a, b) => a.timestamp - b.timestamp || sequenceOf(a) - sequenceOf(b))) {
    const worker = `${reply.provider} ${reply.node ?? ""}`;
    byWorker.get(worker)?.push(reply) ?? byWorker.set(worker, [reply]);
  }
  return [...byWorker.values()].map(progressOf);
}

export function isDone({ status, result }: WorkerProgress): boolean {
  return status === "SUCCESS" && result !== undefined;
}

function sequenceOf(reply: JobReply): number {
  return (reply.type === "feedback" ? reply.sequence : undefined) ?? Number.MAX_SAFE_INTEGER;
}

function progressOf(replies: [JobReply, ...JobReply[]]): WorkerProgress {
  const [{ provider, node = "", timestamp: acceptedAt }] = replies;
  const feedback = replies.filter((reply) => reply.type === "feedback");
  const result = replies.findLast((reply) => reply.type === "result");
  return {
    provider,
    node,
    status: statusOf(feedback, result),
    acceptedAt,
    timestamp: replies.at(-1)?.timestamp ?? acceptedAt,
    result,
    logs: feedback.filter(({ text }) => text),
    charges: replies.flatMap(({ id, charge }) => (charge ? [{ ...charge, id }] : [])),
  };
}

function statusOf(feedback: FeedbackReply[], result?: ResultReply): WorkerProgress["status"] {
  const hasStatus = (wanted: string): boolean => feedback.some(({ status }) => status === wanted);
  // A pool's node may publish several results, and sends `success` after the last. A plain provider need not send it.
  if (result && (hasStatus("success") || !result.node)) return "SUCCESS";
  if (hasStatus("error")) return "ERROR";
  if (feedback.at(-1)?.status === "payment-required") return "PAYMENT_REQUIRED";
  return result || hasStatus("partial") ? "PARTIAL" : "PROCESSING";
}
