import { setTimeout } from "node:timers/promises";
import {
  type JobContext,
  JobError,
  JobRunner,
  limitHeapGrowth,
  type OpenAgentsNode,
  RunnerConfig,
  type RunnerMeta,
} from "openagents-node";
import { readTemplate } from "../read-template.js";
import { searchTermsOf } from "../search-terms.js";
import { FEED_KINDS, recordEvent } from "./record-event.js";
import { TREND_WINDOW, Trends } from "./trends.js";

const MAX_PAGE_SIZE = 200;
/** How many notes a customer can page through, starting from one first request. */
const MAX_TOTAL_NOTES = 2000;
const CURSOR_TTL = 60 * 60_000;
const MAX_TOPIC_TERMS = 16;
/** How many seconds a new subscription looks back, to catch the events that were in transit when the last one ended. */
const OVERLAP = 60;
const RESUBSCRIBE_PAUSE = 1000;
const MISSED = "The feed could not read the events that it missed.";

/**
 * The options of a {@link FeedRunner}.
 *
 * @example
 * ```ts
 * import { type FeedOptions, FeedRunner } from "openagents-node/runners";
 *
 * const options: FeedOptions = { meta: { id: "hot", name: "Hot Notes" }, capacity: 20_000 };
 * const runner = new FeedRunner(options);
 * ```
 */
export interface FeedOptions {
  /** How clients present the feed. If a node has several feeds, each needs its own `name` and `id`. */
  meta?: Partial<RunnerMeta>;
  /** How many notes the index keeps. The default is 100,000. */
  capacity?: number;
}

/** What is cached for each answer, so that a later request can continue with the next page. */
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
  out: {
    output: { title: "Output", description: 'A JSON list of ["e", id, relay] tags, highest first', type: "string" },
  },
} as const;

/**
 * A feed (kind 5300) of the last day's notes that are getting the most reactions, reposts and replies on the pool's
 * relays. Its index is in memory, and is rebuilt from the relays at each start.
 *
 * @example
 * ```ts
 * import type { OpenAgentsNode } from "openagents-node";
 * import { FeedRunner } from "openagents-node/runners";
 *
 * declare const node: OpenAgentsNode;
 * node.registerRunner(new FeedRunner({ meta: { name: "Hot Notes" } }));
 * ```
 */
export class FeedRunner extends JobRunner<typeof sockets> {
  readonly #trends: Trends;
  readonly #capacity: number;
  /** The date of the newest event that a subscription has given. */
  #lastEventAt = seconds();
  #subscribed = false;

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
    // Reading a day of events leaves more garbage than the index itself takes.
    limitHeapGrowth();
    this.#capacity = capacity;
    this.#trends = new Trends(capacity);
    this.setRunInParallel(true);
  }

  /**
   * Starts reading the last day's events in the background. Meanwhile the feed answers from what it has read so far.
   */
  override init(node: OpenAgentsNode): void {
    const log = node.getLogger();
    this.#backfill(node, seconds() - TREND_WINDOW).then(
      () => log.info({ notes: this.#trends.size }, "The feed has read the relays' last day."),
      (error) => log.error({ err: error }, "The feed could not read the relays' last day. It goes on with new notes."),
    );
  }

  /**
   * Adds new events to the index. A call lasts as long as its subscription, so the node calls it again only after a
   * failure.
   */
  override async loop(node: OpenAgentsNode): Promise<void> {
    const missed = { kinds: FEED_KINDS, since: this.#lastEventAt - OVERLAP };
    // A subscription gives only the newest stored events, so all that came since the last one failed is read in pages.
    if (this.#subscribed) this.#backfill(node, missed.since).catch((err) => node.getLogger().error({ err }, MISSED));
    this.#subscribed = true;
    try {
      for await (const event of node.subscribe({ ...missed, limit: 500 })) {
        this.#lastEventAt = Math.max(this.#lastEventAt, Math.min(event.created_at, seconds()));
        recordEvent(this.#trends, event, seconds());
      }
    } finally {
      await setTimeout(RESUBSCRIBE_PAUSE, undefined, { ref: false });
    }
  }

  /** Returns one page of notes as `["e", id, relay]` tags, the highest ranked first. */
  override async run(ctx: JobContext<typeof sockets>): Promise<string[][]> {
    const { terms, shown } = await cursorStateOf(ctx);
    const count = Math.min(ctx.input.max_results, MAX_PAGE_SIZE, MAX_TOTAL_NOTES - shown.length);
    const page = count > 0 ? this.#trends.top({ now: seconds(), count, terms, except: new Set(shown) }) : [];
    const state: CursorState = { terms, shown: [...shown, ...page] };
    await ctx.cacheSet(cursorKey(ctx, ctx.getJob().id), state, 0, Date.now() + CURSOR_TTL);
    return page.map((id) => ["e", id, this.#trends.relayOf(id) ?? ""]);
  }

  async #backfill(node: OpenAgentsNode, since: number): Promise<void> {
    const events = node.query({ kinds: FEED_KINDS, since, limit: 5 * this.#capacity });
    for await (const event of events) recordEvent(this.#trends, event, seconds());
  }
}

/**
 * Returns the topic and the notes shown so far. A cursor stands for those notes rather than for an offset, because
 * ranks change between one page and the next.
 */
async function cursorStateOf(ctx: JobContext<typeof sockets>): Promise<CursorState> {
  const inputs = ctx.getJobInputs();
  // noStrudel names its previous request as an event input.
  const cursor = ctx.input.cursor?.trim().toLowerCase() ?? inputs.find(({ type }) => type === "event")?.ref;
  if (cursor) {
    const state = await ctx.cacheGet<CursorState>(cursorKey(ctx, cursor));
    if (state) return state;
    throw new JobError("The cursor is not one of your requests of the last hour. Start again from the first page.");
  }
  const terms = [...new Set(inputs.flatMap(({ type, data }) => (type === "event" ? [] : searchTermsOf(data))))];
  if (terms.length <= MAX_TOPIC_TERMS) return { terms, shown: [] };
  throw new JobError(`The topic has ${terms.length} words; this provider's limit is ${MAX_TOPIC_TERMS}.`);
}

/** The key includes the customer, because a request's id is public and nobody else may continue from it. */
function cursorKey(ctx: JobContext<typeof sockets>, request: string): string {
  return `feed ${ctx.getJob().customerPublicKey} ${request}`;
}

function seconds(): number {
  return Math.floor(Date.now() / 1000);
}
