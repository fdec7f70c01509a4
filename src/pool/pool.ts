import { type Clock, SECOND, sleep } from "../base/clock.js";
import { LIMITS, type Limits } from "../base/limits.js";
import type { Logger } from "../base/logger.js";
import type { NostrEvent } from "../nostr/event.js";
import type { Identity } from "../nostr/identity.js";
import type { SigningThread } from "../nostr/signing-thread.js";
import { Outbox } from "../outbox/outbox.js";
import type { Dial } from "../relay-client/socket.js";
import type { Database } from "../store/drivers/database.js";
import { inBackground } from "../store/in-background.js";
import { Store } from "../store/store.js";
import type { Admin } from "./admin/admin.js";
import { createAdmin } from "./admin/create-admin.js";
import { createRefunds, type Refunds } from "./admin/refunds.js";
import type { Access } from "./allow-list/access.js";
import type { AnnouncementHandlerDeps } from "./connector/announcements.js";
import type { DiscoveryHandlerDeps } from "./connector/discovery.js";
import type { EventHandlerDeps } from "./connector/events.js";
import { JobPolling } from "./connector/job-polling.js";
import type { PaymentHandlerDeps } from "./connector/payments.js";
import { Webhooks } from "./connector/webhooks.js";
import { EventIntake } from "./intake/event-intake.js";
import { EventLookup } from "./intake/event-lookup.js";
import { InputResolver } from "./intake/input-resolver.js";
import { PendingInputs } from "./intake/pending-inputs.js";
import { RelaySubscriber } from "./intake/relay-subscriber.js";
import { Admission } from "./jobs/admission.js";
import { Dispatcher } from "./jobs/dispatcher.js";
import { JobCodec } from "./jobs/job-codec.js";
import { JobSweeper } from "./jobs/job-sweeper.js";
import { JobWriter } from "./jobs/job-writer.js";
import { rerouting } from "./jobs/rerouter.js";
import { NodeAnnouncer } from "./nodes/node-announcer.js";
import { NodeSessions } from "./nodes/node-sessions.js";
import { ServiceListings } from "./nodes/service-listings.js";
import { PaymentLedger } from "./payments/payment-ledger.js";
import { PollingNodeWallets } from "./payments/polling-node-wallets.js";
import { Keyring } from "./routing/keyring.js";
import { PoolRelays } from "./routing/pool-relays.js";
import { RunnerRegistry } from "./routing/runner-registry.js";
import { NodeStorage } from "./storage/node-storage.js";
import { ReplySubscriber } from "./sub-jobs/reply-subscriber.js";
import { RequestPublisher } from "./sub-jobs/request-publisher.js";
import { SubJobSender } from "./sub-jobs/sub-job-sender.js";

/** How long a stopping pool lets its last events go out. What is left goes out at the next start. */
const LAST_SENDS = 2 * SECOND;

/** All that a pool knows of the world. */
export interface PoolOptions {
  database: Database;
  identity: Identity;
  /** Signs the outbox's events for `identity`. */
  thread?: SigningThread;
  /** The operator's relays, in the form that `relayUrl` gives. */
  urls: readonly string[];
  /** The http(s) URLs that are told of every event and job. */
  webhooks?: readonly string[];
  dial: Dial;
  dialStranger: Dial;
  access: Access;
  clock: Clock;
  log: Logger;
  limits?: Partial<Limits>;
  verify(event: NostrEvent): boolean;
}

/** A pool's parts, put together. It opens no port: an adapter brings it its nodes. */
export interface Pool extends AnnouncementHandlerDeps, DiscoveryHandlerDeps, EventHandlerDeps, PaymentHandlerDeps {
  readonly pubkey: string;
  readonly relays: PoolRelays;
  readonly sessions: NodeSessions;
  readonly storage: NodeStorage;
  readonly admin: Admin;
  readonly refunds: Refunds;
  close(): Promise<void>;
}

export async function openPool(options: PoolOptions): Promise<Pool> {
  const { database, identity, thread, clock, log } = options;
  const { pubkey } = identity;
  const closing = new AbortController();
  const limits = { ...LIMITS, ...options.limits };
  const store = await Store.open(database, pubkey, clock, log);
  const keyring = new Keyring(identity);
  const base = { ...options, limits, store, pubkey, keyring, signal: closing.signal };

  const relays = new PoolRelays(base);
  const outbox = new Outbox({
    ...base,
    transport: relays,
    sign: async (event) => thread?.sign(event) ?? identity.sign(event).sig,
  });
  const registry = new RunnerRegistry(store, keyring);
  const jobs = {
    ...base,
    relays,
    outbox,
    registry,
    codec: new JobCodec(keyring, relays),
    admission: new Admission(limits, clock),
    webhooks: new Webhooks(options.webhooks ?? [], keyring),
    dispatcher: new Dispatcher(),
  };
  const writer = new JobWriter(jobs);
  const intake = new EventIntake({ ...jobs, writer });
  const ledger = new PaymentLedger({ store, writer });
  const deps = {
    ...jobs,
    writer,
    intake,
    ledger,
    lookup: new EventLookup(jobs),
    listings: new ServiceListings(jobs),
    announcer: new NodeAnnouncer(jobs),
  };
  const admin = createAdmin(deps);
  const sessions = new NodeSessions(deps);
  const customer = { sender: new RequestPublisher(deps), replies: new ReplySubscriber(deps) };
  const subJobs = new SubJobSender({ ...deps, ...customer });
  const polling = new JobPolling(deps);
  writer.follow((round) => customer.sender.cancelOrphans(round));
  writer.follow(({ tx, touched }) => outbox.enqueue(tx, deps.webhooks.letters(touched, tx.now)));
  new PendingInputs({ ...deps, resolver: new InputResolver(deps) });

  const feeds = [...relays.own.values()].map((link) => new RelaySubscriber(link, deps));
  const reroute = rerouting(deps);
  registry.on("changed", (added) => {
    if (added.runners) reroute(added.filters);
    if (added.filters || !added.runners) for (const feed of feeds) feed.follow(registry.kinds());
  });
  for (const topic of ["registered", "missed"] as const) store.on(topic, () => void inBackground(registry.load(), log));

  jobs.admission.openJobs = await store.read((tables) => tables.jobs.countOpen());
  await Promise.all(feeds.map((feed) => feed.load()));
  await registry.load();
  await outbox.start();
  await customer.replies.start();
  new JobSweeper(deps).start();

  async function close(): Promise<void> {
    closing.abort();
    registry.removeAllListeners();
    for (const feed of feeds) feed.follow([]);
    sessions.close();
    const deadline = clock.now() + LAST_SENDS;
    do await sleep(clock, 10);
    while (!outbox.idle && clock.now() < deadline);
    outbox.close();
    relays.close();
    await thread?.close();
    await store.close();
  }

  return {
    ...deps,
    ...customer,
    subJobs,
    polling,
    wallets: new PollingNodeWallets(deps),
    storage: new NodeStorage(base),
    sessions,
    admin,
    refunds: createRefunds(deps),
    close,
  };
}
