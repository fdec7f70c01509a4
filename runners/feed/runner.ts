import { setTimeout } from "node:timers/promises";
import {
  type JobContext,
  JobError,
  JobRunner,
  type NostrEvent,
  type OpenAgentsNode,
  RunnerConfig,
  type RunnerMeta,
} from "openagents-node";
import { readTemplate } from "../read-template.js";
import { searchTermsOf } from "../search-terms.js";
import { FEED_KINDS, recordEvent } from "./record-event.js";
import { TREND_WINDOW, Trends } from "./trends.js";

const MAX_PAGE_SIZE = 200;
/** How many notes all the pages of one reading may have. */
const MAX_TOTAL_NOTES = 2000;
const CURSOR_TTL = 60 * 60_000;
const MAX_TOPIC_TERMS = 16;
/** In seconds. A new subscription looks back this far, for events that were on their way. */
const OVERLAP = 60;
const RESUBSCRIBE_PAUSE = 1000;

export interface FeedOptions {
  /** What clients show. A node with several feeds gives each a `name` and an `id` of its own. */
  meta?: Partial<RunnerMeta>;
  /** How many notes the index keeps. The default is 100,000. */
  capacity?: number;
}

/** What is kept of an answer, for the request that asks for the next page. */
interface CursorState {
  terms: string[];
  shown: string[];
}

const sockets = {
  in: {
    topic: { title: "Topic", description: "Words or hashtags that each note must have", type: "string" },
    max_results: {
      title: "Notes",
      description: "How many to give, up to 200",
      type: "integer",
      minimum: 1,
      default: 100,
    },
    cursor: { title: "Cursor", description: "For the next page: the id of your previous request", type: "string" },
  },
  out: { output: { title: "Output", description: 'A JSON list of ["e", id] tags, highest first', type: "string" } },
} as const;

/** The notes that are trending on the pool's relays, from an index that it keeps up in memory. */
export class FeedRunner extends JobRunner<typeof sockets> {
  readonly #trends: Trends;
  readonly #capacity: number;
  #lastEventAt = seconds();

  constructor({ meta, capacity = 100_000 }: FeedOptions = {}) {
    super(
      new RunnerConfig({
        meta: {
          id: "feed",
          name: "Trending Notes",
          description: "The last day's notes that the most people are reacting to, reposting and replying to",
          tags: ["feed"],
          ...meta,
          kind: 5300,
        },
        template: readTemplate("feed"),
        sockets,
      }),
    );
    this.#capacity = capacity;
    this.#trends = new Trends(capacity);
    this.setRunInParallel(true);
  }

  /** The feed answers from what it has while the last day is read. */
  override init(node: OpenAgentsNode): void {
    const log = node.getLogger();
    this.#backfill(node.query({ kinds: FEED_KINDS, since: seconds() - TREND_WINDOW, limit: 5 * this.#capacity })).then(
      () => log.info({ notes: this.#trends.size }, "The feed has read the relays' last day."),
      (error) => log.error({ err: error }, "The feed could not read the relays' last day. It goes on with new notes."),
    );
  }

  /** One call lasts as long as its subscription, so the next is made only if that fails. */
  override async loop(node: OpenAgentsNode): Promise<void> {
    try {
      for await (const event of node.subscribe({ kinds: FEED_KINDS, since: this.#lastEventAt - OVERLAP, limit: 500 })) {
        this.#lastEventAt = seconds();
        recordEvent(this.#trends, event, this.#lastEventAt);
      }
    } finally {
      await setTimeout(RESUBSCRIBE_PAUSE, undefined, { ref: false });
    }
  }

  override async run(ctx: JobContext<typeof sockets>): Promise<string[][]> {
    const { terms, shown } = await cursorStateOf(ctx);
    const count = Math.min(ctx.input.max_results, MAX_PAGE_SIZE, MAX_TOTAL_NOTES - shown.length);
    const page = count > 0 ? this.#trends.top({ now: seconds(), count, terms, except: new Set(shown) }) : [];
    const reading: CursorState = { terms, shown: [...shown, ...page] };
    await ctx.cacheSet(cursorKey(ctx, ctx.getJob().id), reading, 0, Date.now() + CURSOR_TTL);
    return page.map((id) => ["e", id]);
  }

  async #backfill(events: AsyncIterable<NostrEvent>): Promise<void> {
    for await (const event of events) recordEvent(this.#trends, event, seconds());
  }
}

/** Ranks move between two pages, so a cursor stands for the notes already shown and not for a place in the order. */
async function cursorStateOf(ctx: JobContext<typeof sockets>): Promise<CursorState> {
  const inputs = ctx.getJobInputs();
  // noStrudel names its previous request as an event input.
  const cursor = ctx.input.cursor?.trim().toLowerCase() ?? inputs.find(({ type }) => type === "event")?.ref;
  if (cursor) {
    const reading = await ctx.cacheGet<CursorState>(cursorKey(ctx, cursor));
    if (reading) return reading;
    throw new JobError("The cursor is not one of your requests of the last hour. Start again from the first page.");
  }
  const terms = [...new Set(inputs.flatMap(({ type, data }) => (type === "event" ? [] : searchTermsOf(data))))];
  if (terms.length <= MAX_TOPIC_TERMS) return { terms, shown: [] };
  throw new JobError(`The topic has ${terms.length} words; this provider's limit is ${MAX_TOPIC_TERMS}.`);
}

/** A request's id is public, so it opens a reading only to the customer who made it. */
function cursorKey(ctx: JobContext<typeof sockets>, request: string): string {
  return `feed ${ctx.getJob().customerPublicKey} ${request}`;
}

function seconds(): number {
  return Math.floor(Date.now() / 1000);
}
