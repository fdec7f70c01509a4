import { setMaxListeners } from "node:events";
import { type Clock, SECOND, sleep, toSeconds } from "../base/clock.js";
import type { SetupError } from "../base/errors.js";
import { LIMITS, type Limits } from "../base/limits.js";
import { type Logger, silentLogger } from "../base/logger.js";
import { RELAY_EVENT_BYTES } from "../nip90/files.js";
import { parseRequest } from "../nip90/request.js";
import type { NostrEvent } from "../nostr/event.js";
import type { Identity } from "../nostr/identity.js";
import type { SigningThread } from "../nostr/signing-thread.js";
import { Outbox } from "../outbox/outbox.js";
import { RelayTransport } from "../outbox/relay-transport.js";
import { RelaySet } from "../relay-client/relay-set.js";
import type { Dial } from "../relay-client/socket.js";
import type { ConnectorHandlers } from "../rpc/connector.js";
import { ClockSteps } from "../store/clock-steps.js";
import type { Database } from "../store/drivers/database.js";
import { inBackground } from "../store/in-background.js";
import { Store } from "../store/store.js";
import type { LnurlFetch } from "../wallet/lightning-address.js";
import type { Admin } from "./admin/admin.js";
import { createAdmin } from "./admin/create-admin.js";
import { startHousekeeping } from "./admin/housekeeping.js";
import { RivalDetector } from "./admin/rival-detector.js";
import type { Access } from "./allow-list/access.js";
import { connectorHandlers } from "./connector/handlers.js";
import { JobPolling } from "./connector/job-polling.js";
import { Webhooks } from "./connector/webhooks.js";
import { prepareCallResult } from "./contextvm/call-results.js";
import { ContextVmServer } from "./contextvm/server.js";
import { ToolCatalog } from "./contextvm/tool-catalog.js";
import { blossomRoutes, type HttpHandler } from "./files/blossom-routes.js";
import { FileStore } from "./files/file-store.js";
import { type FileOptions, PoolFiles } from "./files/pool-files.js";
import { CustomerClock } from "./intake/customer-clock.js";
import { EarlierAnswers } from "./intake/earlier-answers.js";
import { EventIntake } from "./intake/event-intake.js";
import { EventLookup } from "./intake/event-lookup.js";
import { InputResolver } from "./intake/input-resolver.js";
import { recoverOpenJobs } from "./intake/open-job-recovery.js";
import { PendingInputs } from "./intake/pending-inputs.js";
import { RelaySearch } from "./intake/relay-search.js";
import { RelaySubscriber } from "./intake/relay-subscriber.js";
import { RestoreWait } from "./intake/restore-wait.js";
import { pollUnservedKinds } from "./intake/unserved-kinds.js";
import { Admission } from "./jobs/admission.js";
import { CallCodec } from "./jobs/call-codec.js";
import { Dispatcher } from "./jobs/dispatcher.js";
import { JobCodec } from "./jobs/job-codec.js";
import { JobHold } from "./jobs/job-hold.js";
import { JobSweeper } from "./jobs/job-sweeper.js";
import { type CommitHook, JobWriter } from "./jobs/job-writer.js";
import { sendQueueNotices } from "./jobs/queue-notices.js";
import { Rerouter } from "./jobs/rerouter.js";
import { NodeAnnouncer } from "./nodes/node-announcer.js";
import { NodePresence } from "./nodes/node-presence.js";
import { NodeSessions } from "./nodes/node-sessions.js";
import { ServiceListings } from "./nodes/service-listings.js";
import { AutoRefunder, type StartRefunder } from "./payments/auto-refunder.js";
import { FileClaims } from "./payments/file-claims.js";
import { FinishedJobRecovery } from "./payments/finished-job-recovery.js";
import { beginInvoiceRecovery, recoverInvoices } from "./payments/invoice-recovery.js";
import { InvoiceWatcher, type WatchInvoices } from "./payments/invoice-watcher.js";
import { bookDeliveries, bookPayments, PaymentLedger } from "./payments/payment-ledger.js";
import { PollingNodeWallets } from "./payments/polling-node-wallets.js";
import type { RefundNote } from "./payments/refund-ledger.js";
import { RefundNotes } from "./payments/refund-notes.js";
import { createRefunds, type Refunds } from "./payments/refunds.js";
import { Keyring } from "./routing/keyring.js";
import { decryptRelayUrl } from "./routing/relay-url-cipher.js";
import { ReplyRelays } from "./routing/reply-relays.js";
import { RunnerRegistry } from "./routing/runner-registry.js";
import { NodeStorage } from "./storage/node-storage.js";
import { ReplyStore } from "./sub-jobs/reply-store.js";
import { ReplySubscriber } from "./sub-jobs/reply-subscriber.js";
import { RequestPublisher } from "./sub-jobs/request-publisher.js";
import { SubJobSender } from "./sub-jobs/sub-job-sender.js";

/** How long a stopping pool waits for its outbox to empty. What is left is sent after the next start. */
const FLUSH_TIMEOUT = 2 * SECOND;

/** Everything outside that a pool depends on. Tests and the simulation pass stand-ins. */
export interface PoolOptions {
  database: Database;
  identity: Identity;
  /** Signs the outbox's events for `identity` off the main thread. */
  thread?: SigningThread;
  /** The operator's relays, in the form that `relayUrl` returns. */
  urls: readonly string[];
  /** The http(s) URLs that receive every event and job update. */
  webhooks?: readonly string[];
  /** Whether runners tagged `tool` are served by ContextVM too. By default they are. */
  contextVm?: boolean;
  /** Connects to the operator's relays. */
  dial: Dial;
  /** Connects to relays that customers and nodes name. It must refuse private addresses. */
  dialStranger: Dial;
  /** Asks customers' Lightning addresses for invoices. It must refuse private addresses too. */
  lnurlFetch: LnurlFetch;
  /** Where to keep files. Without it, the pool delivers only texts. */
  files?: FileOptions;
  access: Access;
  clock: Clock;
  log: Logger;
  limits?: Partial<Limits>;
  /** Checks an event's id and signature. */
  verify(event: NostrEvent): boolean;
}

/** A running pool without a port. Nodes reach `sessions` and `connector` through gRPC, or in memory in tests. */
export interface Pool {
  readonly pubkey: string;
  readonly store: Store;
  readonly relays: RelaySet;
  readonly writer: JobWriter;
  readonly subJobs: SubJobSender;
  readonly sessions: NodeSessions;
  readonly connector: ConnectorHandlers;
  /** Answers the HTTP requests to `files.ownUrl`. */
  readonly serveFiles: HttpHandler;
  readonly admin: Admin;
  readonly refunds: Refunds;
  /** Resolves if an earlier pool has this key and another database, or this database has lost commits. The pool must then be closed. */
  readonly objection: Promise<SetupError>;
  close(): Promise<void>;
}

/** Builds a pool's components, connects them, and starts reading the relays. */
export async function openPool(options: PoolOptions): Promise<Pool> {
  const { database, identity, thread, urls, dial, dialStranger, access, clock, log, verify } = options;
  const { pubkey } = identity;
  const closing = new AbortController();
  const { signal } = closing;
  // Each background task listens to it, and Node.js would warn of a leak after ten.
  setMaxListeners(0, signal);
  const limits = { ...LIMITS, ...options.limits };
  const store = await Store.open(database, pubkey, clock, log);
  const clockSteps = new ClockSteps(clock, log);
  store.prologue = (tx, begunAt) => clockSteps.check(tx, begunAt);

  // Relays. An outside relay's address may come from an encrypted request, so those connections log nothing.
  const external = { dial: dialStranger, log: silentLogger };
  const openRelays = (): RelaySet =>
    new RelaySet(urls, { dial, external, clock, log, verify, sign: (draft) => identity.sign(draft) });
  const relays = openRelays();
  const outbox: Outbox = new Outbox({
    store,
    transport: new RelayTransport(relays, {
      urlOf: (destination) => decryptRelayUrl(identity, destination),
      startedAt: toSeconds(clock.now()),
      withdrawsResults: true,
    }),
    webhooks: options.webhooks,
    sign: async (event) => thread?.sign(event) ?? identity.sign(event).sig,
    async onDelivered(tx, results) {
      await bookDeliveries(tx, results);
      await outbox.enqueue(tx, await webhooks.messagesForDelivered(tx, results));
      tx.afterCommit(() => {
        for (const { duration } of results) writer.emit("delivered", tx.now, duration ?? 0);
      });
    },
    clock,
    log,
  });

  // The write path.
  const keyring = new Keyring(identity);
  const registry = new RunnerRegistry(store, keyring);
  const replyRelays = new ReplyRelays({ urls, identity, limits, clock });
  const codec = new JobCodec(
    keyring,
    replyRelays,
    new CallCodec(identity, options.files?.maxEventBytes ?? RELAY_EVENT_BYTES),
  );
  const admission = new Admission(limits, clock, codec);
  const dispatcher = new Dispatcher();
  const hold = new JobHold(signal);
  const webhooks = new Webhooks(options.webhooks ?? [], keyring);
  /** All that is written in the same transaction as a change to a job, besides the job and its replies. */
  const commitHooks: CommitHook[] = [
    bookPayments,
    (batch) => replyStore.addOwn(batch),
    (batch) => publisher.cancelOrphans(batch),
    ({ tx, touched }) => outbox.enqueue(tx, webhooks.messagesFor(touched, tx.now)),
  ];
  const writer: JobWriter = new JobWriter({
    store,
    admission,
    dispatcher,
    codec,
    registry,
    replyRelays,
    hold,
    outbox,
    commitHooks,
    prepareResult: (...result) => prepareCallResult({ store, files, identity, limits, clock }, ...result),
    limits,
    log,
  });
  const rerouter = new Rerouter({ store, writer, log });
  const sweeper = new JobSweeper({
    store,
    writer,
    dispatcher,
    hold,
    relays,
    replyRelays,
    clock,
    log,
  });

  // Storage and files.
  const storage = new NodeStorage({ store, limits, clock: clockSteps.storeClock, log, signal });
  const own = new FileStore({ store, blobs: storage.blobs, limits, clock: clockSteps.storeClock });
  const files = new PoolFiles(options.files ?? {}, { own, identity, limits, clock });
  const serveFiles = blossomRoutes({
    files: own,
    url: options.files?.ownUrl ?? "",
    access,
    limits,
    verify,
    clock,
    log,
  });

  // From relays to jobs.
  const restoreWait = new RestoreWait({ store, relays, clock, log, signal });
  const search = new RelaySearch({ relays, restoreWait, clock, signal });
  const notes = new RefundNotes<RefundNote>({ urls, search, outbox, identity });
  const earlierAnswers = new EarlierAnswers({
    search,
    keyring,
    files,
    findRefunded: (jobs) => notes.find(jobs),
    namedRelays: (event, service) =>
      replyRelays.namedIn(parseRequest(event, keyring.of(service), 0)).map((url) => decryptRelayUrl(identity, url)),
  });
  const customerClock = new CustomerClock(clock);
  const intake = new EventIntake({
    customerClock,
    earlierAnswers,
    store,
    writer,
    registry,
    admission,
    replyRelays,
    access,
    keyring,
    limits,
    verify,
    clock,
    log,
    signal,
  });
  const subscribers = relays.links.map(
    (link) => new RelaySubscriber(link, { store, intake, customerClock, restoreWait, clock, log, signal }),
  );
  const lookup = new EventLookup({ relays, limits, verify });
  const resolver = new InputResolver({ store, intake, registry, codec, lookup, files, pubkey, limits, clock });
  const pendingInputs = new PendingInputs({ store, writer, codec, resolver, clock, log });

  // ContextVM's calls, which become jobs through the same intake.
  const catalog =
    options.contextVm === false ? undefined : new ToolCatalog({ store, outbox, identity, urls, clock, log, signal });
  if (catalog)
    new ContextVmServer({
      catalog,
      store,
      intake,
      writer,
      relays,
      replyRelays,
      files,
      identity,
      limits,
      verify,
      clock,
      log,
    }).start();

  // Payments and sub-jobs.
  const finishedJobs = new FinishedJobRecovery({ store, earlierAnswers, codec });
  const ledger = new PaymentLedger({ store, writer, finishedJobs });
  const watchInvoices: WatchInvoices = (wallet, askWallet, until) =>
    new InvoiceWatcher(wallet, { store, relays, registry, pubkey, clock, log }, askWallet, until).start();
  const refunds = createRefunds({ store, relays, notes, keyring, registry, identity }, finishedJobs);
  const refunderDeps = { store, refunds, relays, fetch: options.lnurlFetch, limits, verify, clock, log };
  const startRefunder: StartRefunder = (wallet, order, until) => new AutoRefunder(wallet, refunderDeps, order, until);
  const publisher = new RequestPublisher({ identity, outbox, intake, urls, log });
  const replyStore = new ReplyStore({ store, limits, verify });
  const replies = new ReplySubscriber({ store, replyStore, relays, pubkey, clock, log, signal });
  const subJobs = new SubJobSender({ store, identity, keyring, registry, publisher, replies, urls, limits, clock });

  // Nodes on the job stream.
  const announcer = new NodeAnnouncer({
    files,
    store,
    outbox,
    urls,
    identity,
    onAnnounced: () => void catalog?.reload(),
  });
  const listings = new ServiceListings({ files, store, outbox, keyring, urls });
  const presence = new NodePresence({ registry, announcer, listings, access, clock, log, signal });
  const sessions = new NodeSessions({
    store,
    writer,
    dispatcher,
    ledger,
    presence,
    watchInvoices,
    startRefunder,
    pubkey,
    limits,
    clock,
    log,
  });

  // The calls of PoolConnector, and the operator's.
  const polling = new JobPolling({ store, writer, registry, codec, limits, clock, log });
  const wallets = new PollingNodeWallets({ ledger, watchInvoices, dialStranger, clock, log, signal });
  const connector = connectorHandlers({
    store,
    writer,
    registry,
    codec,
    polling,
    wallets,
    storage,
    files,
    keyring,
    relays,
    announcer,
    subJobs,
    publisher,
    replies,
    outbox,
    openRelays,
    urls,
    identity,
    limits,
    verify,
    clock,
    log,
    signal,
  });
  const admin = createAdmin({
    store,
    writer,
    codec,
    relays,
    refunds,
    finishedJobs,
    limits,
    pubkey,
    clock,
    log,
    signal,
  });
  const rivals = new RivalDetector({ store, identity, clock, log, verify });

  writer.on("changed", (id, record) => pendingInputs.onJobChanged(id, record));
  registry.on("changed", (added) => {
    rerouter.schedule(added.filters);
    if (added.filters || !added.runners) for (const subscriber of subscribers) subscriber.follow(registry.kinds());
  });
  hold.on("released", () => rerouter.schedule(true));
  const reread = (): void => {
    for (const subscriber of subscribers) subscriber.reread();
  };
  clockSteps.on("step", () => sweeper.restartGrace()).on("step", reread);
  customerClock.on("lead", reread);
  for (const topic of ["registered", "missed"] as const) store.on(topic, () => void inBackground(registry.load(), log));

  // Connections of its own: relays limit the subscriptions of a connection, and those for jobs must come first.
  const sideRelays = openRelays();
  for (const link of sideRelays.links) rivals.watch(link);
  const recovery = { store, writer, codec, keyring, earlierAnswers, relays, clock, log, signal };
  await recoverOpenJobs({ ...recovery, restoreWait, hold }, database);
  admission.openJobs = await store.read((tables) => tables.jobs.countOpen());
  await Promise.all(subscribers.map((subscriber) => subscriber.loadCursors()));
  await customerClock.load(store);
  const invoiceRecovery = { ...recovery, urls, search, intake, registry, identity };
  const { from, waitLeft } = await beginInvoiceRecovery(invoiceRecovery, restoreWait.restored);
  const backupTime = from - customerClock.lead;
  await registry.load();
  const fileClaims = new FileClaims({ store, writer, codec, files, relays: sideRelays, verify, clock, log, signal });
  // A claim for a job that a restore has lost counts only once that job is back, so claims are read after each search.
  const onSearched = (): void => fileClaims.follow(backupTime);
  void inBackground(recoverInvoices(invoiceRecovery, { from: backupTime, waitLeft }, onSearched), log);
  await outbox.start();
  await replies.start();
  await catalog?.start();
  for (const link of relays.links)
    pollUnservedKinds(link, { intake, customerClock, registry, pubkey, clock, log, signal });
  sweeper.start(signal);
  sendQueueNotices({ writer, limits, clock, log }, signal);
  startHousekeeping(
    { store, database, clockSteps, limits, admission, registry, sweeper, listings, outbox, relays, clock, log },
    signal,
  );

  async function close(): Promise<void> {
    closing.abort();
    registry.removeAllListeners();
    for (const subscriber of subscribers) subscriber.follow([]);
    sessions.close();
    const deadline = clock.monotonic() + FLUSH_TIMEOUT;
    do await sleep(clock, 10);
    while (!outbox.idle && clock.monotonic() < deadline);
    outbox.close();
    relays.close();
    sideRelays.close();
    await thread?.close();
    await store.close();
  }

  return {
    pubkey,
    store,
    relays,
    writer,
    subJobs,
    sessions,
    connector,
    serveFiles,
    admin,
    refunds,
    objection: Promise.race([rivals.objection, ...(database.rolledBack ? [database.rolledBack] : [])]),
    close,
  };
}
