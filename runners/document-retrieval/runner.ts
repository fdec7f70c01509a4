import { type JobContext, JobError, JobRunner, RunnerConfig } from "openagents-node";
import { readTemplate } from "../read-template.js";
import { download } from "./download.js";
import { parseInThread } from "./thread.js";

const CACHE_TTL = 10 * 60_000;
const CONCURRENCY = 4;
/** The pool's limit on a result. Checking it here fails the job before the remaining URLs are fetched. */
const MAX_RESULT_BYTES = 2 ** 20;

/**
 * The limits that a {@link DocumentRetrievalRunner} puts on each document. A document that passes one fails its job.
 *
 * @example
 * ```ts
 * import { type DocumentLimits, DocumentRetrievalRunner } from "openagents-node/runners";
 *
 * const limits: Partial<DocumentLimits> = { bytes: 2_000_000, downloadTime: 10_000 };
 * const runner = new DocumentRetrievalRunner(limits);
 * ```
 */
export interface DocumentLimits {
  /** The largest size in bytes, after decompression. The default is 10 MiB. */
  bytes: number;
  /** How many milliseconds the download may take. The default is 30,000. */
  downloadTime: number;
  /** How many milliseconds extracting the text may take. The default is 30,000. */
  parseTime: number;
  /** How many bytes of memory extracting the text may take. The default is 512 MiB. */
  parseMemory: number;
}

const LIMITS: DocumentLimits = {
  bytes: 10 * 2 ** 20,
  downloadTime: 30_000,
  parseTime: 30_000,
  parseMemory: 512 * 2 ** 20,
};

const sockets = {
  in: {
    urls: {
      title: "URLs",
      description: "The http or https addresses of web pages, PDFs or plain texts",
      type: "array",
      items: { type: "string" },
      minItems: 1,
      maxItems: 10,
      required: true,
    },
    outputType: {
      title: "Output Type",
      type: "string",
      enum: ["text/markdown", "text/plain"],
      default: "text/markdown",
    },
  },
  out: {
    output: { title: "Output", description: "The documents' texts, with an empty line between two", type: "string" },
  },
} as const;

/**
 * The action `document-retrieval`: fetches web pages, PDFs and plain texts, and returns their text as Markdown or plain
 * text. It fetches from public addresses only.
 *
 * @example
 * ```ts
 * import type { OpenAgentsNode } from "openagents-node";
 * import { DocumentRetrievalRunner } from "openagents-node/runners";
 *
 * declare const node: OpenAgentsNode;
 * node.registerRunner(new DocumentRetrievalRunner());
 * ```
 */
export class DocumentRetrievalRunner extends JobRunner<typeof sockets> {
  readonly #limits: DocumentLimits;

  /** A limit that is left out has its default. */
  constructor(limits: Partial<DocumentLimits> = {}) {
    super(
      new RunnerConfig({
        meta: {
          id: "document-retrieval",
          name: "Document Retrieval",
          description: "Fetches web pages, PDFs and plain texts, and gives their text without menus or scripts",
          tags: ["tool"],
        },
        template: readTemplate("document-retrieval"),
        sockets,
      }),
    );
    this.#limits = { ...LIMITS, ...limits };
    this.setRunInParallel(true, CONCURRENCY);
  }

  /** Returns the documents' texts in order, with an empty line between them. The job fails if any document does. */
  override async run(ctx: JobContext<typeof sockets>): Promise<string> {
    let result = "";
    for (const url of ctx.input.urls.map(toUrl)) {
      try {
        result += (result && "\n\n") + (await this.#retrieve(ctx, url));
        if (Buffer.byteLength(result) > MAX_RESULT_BYTES) {
          throw new JobError(`Its text takes the result past the limit of ${MAX_RESULT_BYTES} bytes.`);
        }
      } catch (error) {
        throw error instanceof JobError ? new JobError(`Cannot retrieve ${url}: ${error.message}`) : error;
      }
    }
    return result;
  }

  async #retrieve(ctx: JobContext<typeof sockets>, url: string): Promise<string> {
    const markdown = ctx.input.outputType === "text/markdown";
    const key = `document-retrieval ${markdown} ${url}`;
    // Encrypted jobs bypass the cache. Otherwise a quick answer would tell others which URL such a job had named.
    const shared = !ctx.getJob().encrypted;
    const cached = shared ? await ctx.cacheGet<string>(key) : undefined;
    if (cached !== undefined) return cached;

    const { cacheable, ...document } = await download(ctx, url, this.#limits);
    const text = await parseInThread({ ...document, markdown }, this.#limits, ctx.signal);
    if (shared && cacheable && text.length <= MAX_RESULT_BYTES)
      await ctx.cacheSet(key, text, 0, Date.now() + CACHE_TTL);
    return text;
  }
}

function toUrl(text: string): string {
  const url = URL.parse(text.trim());
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new JobError(`${JSON.stringify(text.slice(0, 200))} is not an http:// or https:// URL with no user name.`);
  }
  url.hash = "";
  return url.href;
}
