import { EventEmitter } from "node:events";
import { type Clock, MINUTE, repeat, SECOND, sleep } from "../../base/clock.js";
import { TIMING } from "../../base/limits.js";
import type { Logger } from "../../base/logger.js";
import { Mutex } from "../../base/mutex.js";
import { identityOf, offeredActions } from "../../client/actions.js";
import { describeServer, type ServerDescription, serverAnnouncements } from "../../contextvm/announcements.js";
import { isTool, type OfferedTool, toMcpTools } from "../../mcp/tools.js";
import type { Identity } from "../../nostr/identity.js";
import type { Outbox } from "../../outbox/outbox.js";
import { isPublishable } from "../../relay-client/url.js";
import { inBackground } from "../../store/in-background.js";
import type { Store } from "../../store/store.js";
import type { AnnouncedNode } from "../../store/tables/node-table.js";

/** Nodes that join within this time cause one reload. */
const RELOAD_DELAY = 100;
/** A pool of several nodes has no name of its own. */
const POOL_PROFILE = { name: "OpenAgents pool", description: "", picture: "" };

export interface ToolCatalogDeps {
  store: Store;
  outbox: Outbox;
  identity: Identity;
  urls: readonly string[];
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

/** The actions tagged `tool` among those that the pool announces for its nodes. It announces them to ContextVM. */
export class ToolCatalog extends EventEmitter<{ changed: [] }> {
  /** The tools that can be called. Those of a node that has stopped stay for a time, and their calls wait for it. */
  tools: ReadonlyMap<string, OfferedTool> = new Map();
  /** What is announced and listed, which has only the tools of nodes that have not stopped. */
  server: ServerDescription = describeServer(POOL_PROFILE, []);
  readonly #deps: ToolCatalogDeps;
  readonly #mutex = new Mutex();
  /** The reload that has yet to read the database. */
  #pending?: Promise<unknown>;
  /** The JSON of the nodes that `tools` was made from. */
  #source = "[]";
  #announced = { json: JSON.stringify(this.server), at: 0 };

  constructor(deps: ToolCatalogDeps) {
    super();
    this.#deps = deps;
  }

  /** Loads the tools, and again each minute, which shows the nodes that have lapsed or joined another process. */
  async start(): Promise<void> {
    const { clock, signal } = this.#deps;
    await this.#mutex.run(() => this.#load());
    void repeat(clock, MINUTE, signal, () => this.reload());
  }

  /** Resolves once the catalog has all that was stored before the call. */
  reload(): Promise<unknown> {
    const { clock, log, signal } = this.#deps;
    const load = async (): Promise<void> => {
      await sleep(clock, RELOAD_DELAY);
      this.#pending = undefined;
      if (!signal.aborted) await this.#load();
    };
    this.#pending ??= inBackground(this.#mutex.run(load), log);
    return this.#pending;
  }

  async #load(): Promise<void> {
    const { store, identity, clock, log } = this.#deps;
    const all = await store.read((tables) => tables.nodes.announcedSince(clock.now() - TIMING.absence));
    // Of two nodes that offer the same action, the first describes it.
    const nodes = all.flatMap(withOnlyTools).sort((a, b) => Number(a.offline) - Number(b.offline));
    const source = JSON.stringify(nodes);
    if (source !== this.#source) {
      this.#source = source;
      const actions = offeredActions(nodes.map(({ actions }) => ({ pool: identity.pubkey, actions })));
      this.tools = toMcpTools(actions, (why) => log.warn(why));
      const online = nodes.filter(({ offline }) => !offline);
      const served = new Set(online.flatMap(({ actions }) => actions.map(identityOf)));
      const listed = [...this.tools.values()].filter(({ action }) => served.has(identityOf(action)));
      const [first] = online;
      const profile = first && online.every((node) => node.profile.name === first.profile.name) && first.profile;
      const sorted = listed.sort((a, b) => (a.tool.name < b.tool.name ? -1 : 1));
      this.server = describeServer(profile || POOL_PROFILE, sorted);
      this.emit("changed");
    }
    await this.#announce();
  }

  /** Publishes the announcements if they have changed, or would expire before long. */
  async #announce(): Promise<void> {
    const { store, outbox, identity, urls, clock } = this.#deps;
    const json = JSON.stringify(this.server);
    const due = this.server.tools.length > 0 && Math.abs(clock.now() - this.#announced.at) >= TIMING.reannounce;
    if (json === this.#announced.json && !due) return;
    // Of two versions with the same date, a relay may keep the old one.
    const at = due ? clock.now() : Math.max(clock.now(), this.#announced.at + SECOND);
    const events = serverAnnouncements(this.server, urls.filter(isPublishable), at).map((event) =>
      identity.hash(event),
    );
    await store.write((tx) =>
      outbox.enqueue(
        tx,
        events.map((event) => ({ events: [event], destinations: urls, priority: "followUp", ttl: TIMING.absence })),
      ),
    );
    this.#announced = { json, at };
  }
}

function withOnlyTools({ profile, actions, offline }: AnnouncedNode): Omit<AnnouncedNode, "id" | "announcedAt">[] {
  const tools = actions.filter(isTool);
  return tools.length > 0 ? [{ profile, actions: tools, offline }] : [];
}
