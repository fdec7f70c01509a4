import type { AddressGuard } from "../base/address-guard.js";
import { MINUTE, repeat } from "../base/clock.js";
import { dataFile } from "../base/data-dir.js";
import { messageOf } from "../base/errors.js";
import { Client } from "../client/client.js";
import { secretKeySigner } from "../client/keys.js";
import { relayLabel } from "../relay-client/url.js";
import type { Wallet } from "../wallet/wallet.js";
import type { PerformAction } from "./core/action.js";
import { BackgroundTasks } from "./core/background-tasks.js";
import type { CauseTracker } from "./core/cause-tracker.js";
import { INBOX_RELAYS, JOIN_GROUP } from "./core/kinds.js";
import type { AgentContext } from "./engine/action-api.js";
import { ActionExecutor } from "./engine/action-executor.js";
import { ActionPolicy } from "./engine/action-policy.js";
import type { ActionRegistry } from "./engine/action-registry.js";
import type { AgentModel } from "./engine/agent-model.js";
import { Delegation } from "./engine/delegation.js";
import { LateOutcomes } from "./engine/late-outcomes.js";
import { ModelDriver } from "./engine/model-driver.js";
import { PolicyWallet } from "./engine/policy-wallet.js";
import { SignalIntake } from "./engine/signal-intake.js";
import { SignalLoop } from "./engine/signal-loop.js";
import { AgentNetwork, type EventDraft } from "./nostr/agent-network.js";
import { ProfileNames } from "./nostr/profile-names.js";
import { ReplaceableEvents } from "./nostr/replaceable-events.js";
import { Rooms } from "./nostr/rooms.js";
import { SIGNAL_GROUPS } from "./signals/index.js";
import { AgentStore } from "./store/agent-store.js";

const SCAN_INTERVAL = 10 * MINUTE;

/** The parts of a runtime that exist before it connects. */
export interface AgentServicesDeps {
  runtime: AgentContext;
  causes: CauseTracker;
  actions: ActionRegistry;
  model: AgentModel;
  guard: AddressGuard;
  wallet: string | Wallet | undefined;
}

/** The parts of a runtime that exist while it is connected. */
export interface AgentServices {
  store: AgentStore;
  network: AgentNetwork;
  rooms: Rooms;
  replaceable: ReplaceableEvents;
  client: Client;
  policy: ActionPolicy;
  driver: ModelDriver;
  delegation: Delegation;
  executor: ActionExecutor;
  outcomes: LateOutcomes;
  loop: SignalLoop;
  intake: SignalIntake;
  tasks: BackgroundTasks;
  /** Aborts when `close` is called. */
  closing: AbortSignal;
  /** Announces the agent, subscribes to its relays and starts the periodic work. */
  start(): Promise<void>;
  close(): Promise<void>;
}

/**
 * Opens an agent's store and wires its parts together. An event travels from `intake` through the store's queue to
 * `loop`, which calls the running agent. Whatever that agent does goes through `executor`.
 */
export async function openAgentServices(deps: AgentServicesDeps): Promise<AgentServices> {
  const { runtime, causes, actions, model, guard } = deps;
  const { settings, identity, pubkey, clock, log } = runtime;
  const path = dataFile(settings.dataDir, `agent-${pubkey.slice(0, 16)}`);
  const wallet = new PolicyWallet({ wallet: deps.wallet, attemptsFile: `${path}.payments`, clock, log });
  const store = await AgentStore.open(`${path}.db`, clock, log);
  const { values, history, queue, outboxStore } = store;
  const shutdown = new AbortController();
  const closing = shutdown.signal;
  const tasks = new BackgroundTasks(clock, log);

  const network = new AgentNetwork({ settings, identity, outboxStore, guard, clock, log });
  const rooms = new Rooms({ settings, identity, network, values, history, causes, clock, log });
  const names = new ProfileNames(network);
  const replaceable = new ReplaceableEvents({ network, values, clock });
  const client = new Client({ relays: settings.relays, signer: secretKeySigner(settings.privateKey), clock, log });

  // The executor calls the driver and the delegation, and both call it back.
  const perform: PerformAction = (type, args, among) => executor.perform(type, args, among);
  const policy = new ActionPolicy(settings, values);
  const driver = new ModelDriver({ settings, model, history, rooms, policy, causes, perform, clock });
  const delegation = new Delegation({ identity, network, values, causes, perform, clock, log });
  const executor = new ActionExecutor({
    actions,
    policy,
    causes,
    actionLog: store.log,
    wallet,
    driver,
    delegation,
    rooms,
    names,
    client,
    queueOutcome: (entry): Promise<void> => loop.queueOutcome(entry),
    tasks,
    owner: settings.owner,
    runtime,
    clock,
    log,
  });
  const outcomes = new LateOutcomes({ actionLog: store.log, driver, rooms, causes });
  const loop = new SignalLoop({
    settings,
    store,
    policy,
    executor,
    delegation,
    outcomes,
    names,
    rooms,
    causes,
    tasks,
    closing,
    clock,
    log,
  });
  const intake = new SignalIntake({
    groups: SIGNAL_GROUPS,
    context: { pubkey, settings, network, rooms, values, clock },
    settings,
    identity,
    relays: network.relays,
    queue,
    values,
    loop,
    executor,
    delegation,
    tasks,
    closing,
    clock,
    log,
  });

  /** A refusal is only logged: a group's relay refuses to add someone who is a member already, or needs approval. */
  async function announce(draft: EventDraft, urls?: string[]): Promise<void> {
    await network.publish(draft, urls).catch((error) => log.warn(`Kind ${draft.kind}: ${messageOf(error)}`));
  }

  async function start(): Promise<void> {
    await network.start();
    await executor.recover();
    await Promise.all([
      announce({ kind: INBOX_RELAYS, content: "", tags: settings.relays.map((url) => ["relay", relayLabel(url)]) }),
      ...settings.channels.map(({ id, relay }) =>
        announce({ kind: JOIN_GROUP, content: "", tags: [["h", id]] }, [relay]),
      ),
      intake.start(),
    ]);
    void repeat(clock, SCAN_INTERVAL, closing, () => tasks.spawn(() => intake.scan().then(() => store.prune())));
    void repeat(clock, MINUTE, closing, () => tasks.spawn(() => network.sweep()));
  }

  async function close(): Promise<void> {
    shutdown.abort();
    loop.stop();
    await tasks.drain();
    await client.close();
    wallet.close();
    network.close();
    await store.close();
  }

  return {
    store,
    network,
    rooms,
    replaceable,
    client,
    policy,
    driver,
    delegation,
    executor,
    outcomes,
    loop,
    intake,
    tasks,
    closing,
    start,
    close,
  };
}
