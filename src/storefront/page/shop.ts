import { SECOND } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { Client } from "../../client/client.js";
import type { CallInput } from "../../client/drafts.js";
import type { FileTransfers } from "../../client/options.js";
import type { Sockets } from "../../template/sockets.js";
import { extensionWallet, type PageWallet, playWallet } from "../../ui/page-wallet.js";
import type { StorefrontConfig } from "../config.js";
import { type Catalog, readCatalog, type ShopService } from "./catalog.js";
import { JOB_TIMEOUT, Order, type OrderDeps } from "./order.js";
import { type SavedJob, SavedJobs } from "./saved-jobs.js";

const REFRESH_INTERVAL = 30 * SECOND;
/** The interval while there is nothing to show. */
const RETRY_INTERVAL = 3 * SECOND;
const SUMMARY_LENGTH = 80;

/** The page's state: the provider's catalog and the customer's jobs. */
export class Shop {
  readonly config: StorefrontConfig;
  catalog?: Catalog;
  /** Why the catalog could not be read the last time. */
  trouble?: string;
  onChange: () => void = () => {};
  readonly #deps: OrderDeps;
  readonly #orders = new Map<string, Order>();

  constructor(config: StorefrontConfig) {
    this.config = config;
    const client = new Client({ relays: config.relays });
    this.#deps = { client, storage: new SavedJobs(config.provider), changed: () => this.onChange() };
    this.#loadOrders();
    addEventListener("storage", () => this.#loadOrders());
    void this.#refresh();
  }

  get wallet(): PageWallet | undefined {
    return this.config.play ? playWallet((path, init) => fetch(path, init)) : extensionWallet();
  }

  /** Newest first. */
  get orders(): Order[] {
    const sentAt = ({ saved }: Order): number => saved.handle.request.created_at;
    return [...this.#orders.values()].reverse().sort((a, b) => sentAt(b) - sentAt(a));
  }

  /** Sends an encrypted job, which is saved before it is sent. Resolves to its id once a relay has it. */
  async order({ action, slug, title }: ShopService, input: object, transfers: FileTransfers): Promise<string> {
    let order: Order | undefined;
    try {
      const job = await this.#deps.client.call(action, input as CallInput<Sockets>, {
        ...transfers,
        encrypt: true,
        timeout: JOB_TIMEOUT,
        beforeSend: (handle) => {
          const saved: SavedJob = { handle, service: { slug, title }, summary: summaryOf(input), state: "open" };
          this.#deps.storage.set(saved);
          order = this.#add(saved);
        },
        onInvoice: (invoice) => order?.showInvoice(invoice),
      });
      void order?.follow(job);
      return job.id;
    } catch (error) {
      if (order) this.remove(order);
      throw error;
    }
  }

  remove({ id }: Order): void {
    this.#deps.storage.delete(id);
    this.#orders.delete(id);
    this.onChange();
  }

  #add(saved: SavedJob): Order {
    const order = new Order(saved, this.#deps);
    this.#orders.set(order.id, order);
    return order;
  }

  /** Reads the saved jobs, which another tab may have changed, and resumes the open ones that are new here. */
  #loadOrders(): void {
    const { storage } = this.#deps;
    for (const saved of storage.ids().flatMap((id) => storage.get(id) ?? [])) {
      const known = this.#orders.get(saved.handle.request.id);
      const order = known ?? this.#add(saved);
      order.saved = saved;
      // A job that another tab has only just saved is on no relay yet, so it is resumed when it is opened.
      if (!known && !this.catalog && saved.state === "open") order.resume();
    }
    this.onChange();
  }

  async #refresh(): Promise<void> {
    try {
      this.catalog = await readCatalog(this.#deps.client, this.config);
      this.trouble = undefined;
      for (const order of this.#orders.values()) if (order.unreachable) order.resume();
    } catch (error) {
      this.trouble = messageOf(error);
    }
    this.onChange();
    const isShown = !this.trouble && this.catalog?.services.length;
    setTimeout(() => void this.#refresh(), isShown ? REFRESH_INTERVAL : RETRY_INTERVAL);
  }
}

/** Returns the start of an input's texts, numbers and file names. */
function summaryOf(input: object): string {
  const words = (value: unknown): string[] => {
    if (value instanceof File) return [value.name];
    if (typeof value === "string" || typeof value === "number") return [String(value)];
    return value && typeof value === "object" ? Object.values(value).flatMap(words) : [];
  };
  const text = words(input).join(" · ");
  return text.length > SUMMARY_LENGTH ? `${text.slice(0, SUMMARY_LENGTH)}…` : text;
}
