import { AddressGuard } from "../base/address-guard.js";
import { type Clock, MINUTE, repeat, systemClock } from "../base/clock.js";
import { dataFile } from "../base/data-dir.js";
import { messageOf, SetupError } from "../base/errors.js";
import { guardedFetch } from "../base/guarded-fetch.js";
import { createLogger, type Logger, silentLogger } from "../base/logger.js";
import { Client } from "../client/client.js";
import { secretKeySigner } from "../client/keys.js";
import { Identity } from "../nostr/identity.js";
import { discoverTools, type ToolOptions } from "./actions/tools.js";
import type { Action, ActionOutcome } from "./core/action.js";
import { INBOX_RELAYS, JOIN_GROUP } from "./core/kinds.js";
import { type AgentSettings, agentSettings, type RuntimeOptions } from "./core/options.js";
import { ActionExecutor } from "./engine/action-executor.js";
import { ActionPolicy } from "./engine/action-policy.js";
import { Delegation } from "./engine/delegation.js";
import { ModelDriver } from "./engine/model-driver.js";
import { PolicyWallet } from "./engine/policy-wallet.js";
import { SignalIntake } from "./engine/signal-intake.js";
import { SignalLoop } from "./engine/signal-loop.js";
import { AgentNetwork, type EventDraft } from "./nostr/agent-network.js";
import { ReplaceableEvents } from "./nostr/replaceable-events.js";
import { Rooms } from "./nostr/rooms.js";
import { AgentStore } from "./store/agent-store.js";

const SCAN_PAUSE = 10 * MINUTE;

/** What an action that publishes gives: the id of its event. */
export interface Published {
  txHash: string;
}

interface Opened {
  store: AgentStore;
  network: AgentNetwork;
  client: Client;
  purse: PolicyWallet;
  closing: AbortController;
}

/** An agent's key, relays, store and policy, on which either front end runs. */
export class AgentRuntime {
  readonly settings: AgentSettings;
  readonly identity: Identity;
  readonly pubkey: string;
  readonly connection: { address: string };
  readonly clock: Clock;
  /** For a URL that a model or a stranger named. It reaches public addresses only. */
  readonly fetch: ReturnType<typeof guardedFetch>;
  readonly policy: ActionPolicy = new ActionPolicy(this);
  readonly performer: ActionExecutor = new ActionExecutor(this, () => this.#parts.purse);
  readonly rooms: Rooms = new Rooms(this);
  readonly reviser: ReplaceableEvents = new ReplaceableEvents(this);
  readonly mind: ModelDriver = new ModelDriver(this);
  readonly intake: SignalIntake = new SignalIntake(this);
  readonly loop: SignalLoop = new SignalLoop(this);
  readonly delegation: Delegation = new Delegation(this);

  // Each of these is an action that passes the policy, and throws unless it is done.
  readonly inbox = {
    send: (message: { to: string; content: string; replyTo?: string }) => this.#demand("send_dm", message),
  };
  readonly channels = {
    send: (channelId: string, content: string) => this.#demand("send_to_channel", { channelId, content }),
    list: () => this.rooms.channels(),
  };
  readonly social = {
    follow: (address: string) => this.#demand("follow_agent", { address }),
    attest: (address: string, reason?: string) => this.#demand("attest_agent", { address, reason }),
  };
  readonly memory = {
    vote: ({ cid, type }: { cid: string; type: "up" | "down" }) => this.#demand("vote", { cid, voteType: type }),
  };
  readonly proactive = {
    completeAction: (actionId: string, txHash?: string) => this.delegation.complete(actionId, { txHash }),
    rejectDelegatedAction: (actionId: string, reason = "Refused.") => this.delegation.reject(actionId, reason),
    /** Scans now, as the runtime does every ten minutes. */
    scan: () => this.intake.scan(),
  };

  readonly #options: RuntimeOptions;
  readonly #guard: AddressGuard;
  #log: Logger;
  #opened?: Opened;
  #connected?: Promise<void>;
  #disconnected?: Promise<void>;

  constructor(options: RuntimeOptions = {}) {
    this.settings = agentSettings(options);
    this.identity = new Identity(this.settings.privateKey);
    this.pubkey = this.identity.pubkey;
    this.connection = { address: this.pubkey };
    this.clock = options.clock ?? systemClock;
    this.#guard = options.guard ?? new AddressGuard();
    this.fetch = guardedFetch(this.#guard);
    this.#options = options;
    this.#log = options.log ?? silentLogger;
  }

  get log(): Logger {
    return this.#log;
  }

  get store(): AgentStore {
    return this.#parts.store;
  }

  get network(): AgentNetwork {
    return this.#parts.network;
  }

  /** A customer with the agent's key. It has no way to pay but the `spending` that an action is given. */
  get client(): Client {
    return this.#parts.client;
  }

  /** Aborts when `disconnect` is called. */
  get closing(): AbortSignal {
    return this.#parts.closing.signal;
  }

  /** From here on signals are stored, and wait for an agent to start. */
  connect(): Promise<void> {
    if (this.#disconnected) return Promise.reject(new SetupError("This runtime was disconnected. Make a new one."));
    this.#connected ??= this.#open();
    return this.#connected;
  }

  /** Gives running handlers 30 s to end. What is not yet handled or sent is taken up at the next start. */
  disconnect(): Promise<void> {
    this.#disconnected ??= this.#close();
    return this.#disconnected;
  }

  /** Runs a built-in or declared action, if the policy allows it. */
  perform(type: string, args: unknown = {}): Promise<ActionOutcome> {
    return this.performer.perform(type, args);
  }

  tools(options?: ToolOptions): Promise<Action[]> {
    return discoverTools(this, options);
  }

  get #parts(): Opened {
    if (!this.#opened) throw new SetupError("The runtime is not connected. Call `await runtime.connect()` first.");
    return this.#opened;
  }

  async #open(): Promise<void> {
    const { settings, identity, pubkey, clock } = this;
    this.#log = this.#options.log ?? (await createLogger(settings.logLevel));
    const log = this.#log;
    const path = dataFile(settings.dataDir, `agent-${pubkey.slice(0, 16)}`);
    const purse = new PolicyWallet(this, this.#options.wallet, `${path}.payments`);
    const store = await AgentStore.open(`${path}.db`, pubkey, clock, log);
    const network = new AgentNetwork({ settings, identity, store, guard: this.#guard, clock, log });
    const client = new Client({ relays: settings.relays, signer: secretKeySigner(settings.privateKey), clock, log });
    this.#opened = { store, network, client, purse, closing: new AbortController() };
    await network.outbox.start();
    await Promise.all([
      this.#announce({ kind: INBOX_RELAYS, content: "", tags: settings.relays.map((url) => ["relay", url]) }),
      ...settings.channels.map(({ id, relay }) =>
        this.#announce({ kind: JOIN_GROUP, content: "", tags: [["h", id]] }, [relay]),
      ),
      this.intake.start(),
    ]);
    this.#every(SCAN_PAUSE, () => this.intake.scan().then(() => store.prune()));
    this.#every(MINUTE, () => network.outbox.sweep().then(() => network.relays.closeIdle()));
  }

  /** A refusal stops nothing: a group's relay refuses the request of one who is a member, or who must wait. */
  async #announce(draft: EventDraft, urls?: string[]): Promise<void> {
    await this.network.publish(draft, urls).catch((error) => this.log.warn(`Kind ${draft.kind}: ${messageOf(error)}`));
  }

  #every(pause: number, task: () => Promise<void>): void {
    void repeat(this.clock, pause, this.closing, () => this.loop.spawn(task));
  }

  async #close(): Promise<void> {
    await this.#connected?.catch(() => {});
    if (!this.#opened) return;
    const { store, network, client, purse, closing } = this.#opened;
    closing.abort();
    await this.loop.close();
    await client.close();
    purse.close();
    network.close();
    await store.close();
    this.#opened = undefined;
  }

  async #demand(type: string, args: object): Promise<Published> {
    const outcome = await this.perform(type, args);
    if (outcome.status !== "done") throw new Error(outcome.reason);
    return outcome.result as Published;
  }
}
