import { isRecord } from "../base/json.js";
import { CallError } from "./call-error.js";
import { Job } from "./job.js";
import type { Signer } from "./signer.js";

/** The request that jobs are the input of. */
interface NextRequest {
  provider: string;
  encrypted: boolean;
  signer: Signer;
  signal?: AbortSignal;
}

/**
 * Replaces each job in an input by its result, if the next provider could not read that result itself. A provider can
 * read any public result, and an encrypted one only if it is its own and the same customer's next request is
 * encrypted too.
 */
export async function withReadableJobs<Input>(input: Input, next: NextRequest): Promise<Input> {
  const visit = async (value: unknown): Promise<unknown> => {
    if (value instanceof Job) return (await isReadable(value, next)) ? value : resultOf(value, next);
    if (Array.isArray(value)) return Promise.all(value.map(visit));
    if (!isRecord(value) || "toJSON" in value || value instanceof Blob) return value;
    return Object.fromEntries(await Promise.all(Object.entries(value).map(async ([key, v]) => [key, await visit(v)])));
  };
  return (await visit(input)) as Input;
}

async function isReadable(job: Job, { provider, encrypted, signer }: NextRequest): Promise<boolean> {
  if (!job.encrypted) return true;
  return encrypted && job.provider === provider && job.request.pubkey === (await signer.getPublicKey());
}

async function resultOf(job: Job, { encrypted, signal }: NextRequest): Promise<string> {
  if (job.confidential && !encrypted) {
    const fix = "Encrypt this request too, or await the result and pass the content.";
    throw new CallError("invalid", `The job ${job.id} is encrypted, and this request would publish its result. ${fix}`);
  }
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    job
      .result()
      .then(({ content, file }) => resolve(file?.toJSON() ?? content), reject)
      .finally(() => signal?.removeEventListener("abort", abort));
  });
}
