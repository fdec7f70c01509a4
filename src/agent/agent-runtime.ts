import { AddressGuard } from "../base/address-guard.js";
import { type Clock, systemClock } from "../base/clock.js";
import { createLogger } from "../base/create-logger.js";
import { guardedFetch } from "../base/guarded-fetch.js";
import { type Logger, silentLogger } from "../base/logger.js";
import type { Client } from "../client/client.js";
import { Identity } from "../nostr/identity.js";
import { BUILT_IN_ACTIONS } from "./actions/index.js";
import { discoverTools } from "./actions/tools.js";
import { AgentLifecycle } from "./agent-lifecycle.js";
import { type ActionOutcome, resultOrThrow } from "./core/action.js";
import { CauseTracker } from "./core/cause-tracker.js";
import { type AgentSettings, agentSettings, type Channel, type RuntimeOptions } from "./core/options.js";
import type { Action, AgentContext, AgentRecords, Published, ToolOptions } from "./engine/action-api.js";
import { ActionRegistry } from "./engine/action-registry.js";
import { AgentModel } from "./engine/agent-model.js";
import type { AgentNetwork } from "./nostr/agent-network.js";
import type { ReplaceableEvents } from "./nostr/replaceable-events.js";
import type { Rooms } from "./nostr/rooms.js";
import { openAgentServices } from "./services.js";

// This class has no #private members. They would make its declared type nominal, and the `runtime` that a handler is
// given, which is an AgentContext, could then not be passed where an AgentRuntime is expected.

/**
 * An agent's key, relays, store and policy. An `ActingAgent` or an `AutonomousAgent` runs on it, and a program can also
 * perform actions with it directly.
 *
 * @example
 * ```ts
 * import { AgentRuntime } from "openagents-node/agent";
 *
 * const runtime = new AgentRuntime({ relays: ["wss://relay.example.com"] });
 * await runtime.connect();
 * await runtime.perform("create_post", { content: "GM" });
 * await runtime.disconnect();
 * ```
 */
export class AgentRuntime implements AgentContext {
  /** The runtime's options, with their defaults filled in. */
  readonly settings: AgentSettings;
  /** Signs, encrypts and decrypts with the agent's key. It does not pass the policy. */
  readonly identity: Identity;
  /** The agent's public key, in hex. */
  readonly pubkey: string;
  /** `address` is the agent's public key. */
  readonly connection: { address: string };
  /** The clock that the agent's timers and dates use. */
  readonly clock: Clock;
  /** The agent's logger. Unless one was given, it is silent until `connect()`. */
  log: Logger;
  /** `fetch` for a URL that a model or a stranger named. It reaches public addresses only. */
  readonly fetch: AgentContext["fetch"];
  /** `because(cause, work)` runs work under a given cause, for example to vouch for the program's own work. */
  readonly policy: AgentContext["policy"] = { because: (cause, work) => this.causes.because(cause, work) };
  /** `send({ to, content })` sends a direct message. It throws unless the action is done, as the next three do. */
  readonly inbox: AgentContext["inbox"] = { send: (message) => publishBy(this, "send_dm", message) };
  /** `send(channelId, content)` writes in one of the agent's groups, and `list()` lists them. */
  readonly channels: AgentContext["channels"] = {
    send: (channelId, content) => publishBy(this, "send_to_channel", { channelId, content }),
    list: async () => this.rooms.channels(),
  };
  /** `follow(key)` follows someone, and `attest(key, reason)` vouches for them in public. */
  readonly social: AgentContext["social"] = {
    follow: (address) => publishBy(this, "follow_agent", { address }),
    attest: (address, reason) => publishBy(this, "attest_agent", { address, reason }),
  };
  /** `vote({ cid, type })` votes a post up or down. */
  readonly memory: AgentContext["memory"] = {
    vote: ({ cid, type }) => publishBy(this, "vote", { cid, voteType: type }),
  };
  /** `completeAction` and `rejectDelegatedAction` answer a delegated action. `scan()` runs the ten-minute scan now. */
  readonly proactive: AgentContext["proactive"] = {
    completeAction: async (actionId, txHash) => this.lifecycle.services.delegation.complete(actionId, { txHash }),
    rejectDelegatedAction: async (actionId, reason = "Refused.") =>
      this.lifecycle.services.delegation.reject(actionId, reason),
    scan: async () => this.lifecycle.services.intake.scan(),
  };

  /** @internal */
  readonly causes = new CauseTracker();
  /** @internal */
  readonly actions = new ActionRegistry(Object.values(BUILT_IN_ACTIONS));
  /** @internal */
  readonly model: AgentModel;
  /** @internal */
  readonly lifecycle: AgentLifecycle;

  /** Throws a SetupError if the options are wrong. It opens no connection. */
  constructor(options: RuntimeOptions = {}) {
    const { clock = systemClock, guard = new AddressGuard(), wallet, log } = options;
    this.settings = agentSettings(options);
    this.identity = new Identity(this.settings.privateKey);
    this.pubkey = this.identity.pubkey;
    this.connection = { address: this.pubkey };
    this.clock = clock;
    this.log = log ?? silentLogger;
    this.fetch = guardedFetch(guard);
    this.model = new AgentModel({ env: this.settings.env, actions: this.actions, chat: BUILT_IN_ACTIONS.chat });
    this.lifecycle = new AgentLifecycle(async () => {
      this.log = log ?? (await createLogger(this.settings.logLevel));
      const { causes, actions, model } = this;
      return openAgentServices({ runtime: this, causes, actions, model, guard, wallet });
    });
  }

  /** `store.log.list()` reads the log of actions. It needs `connect()`. */
  get store(): AgentRecords {
    return this.lifecycle.services.store;
  }

  /** Publishes and queries events. It needs `connect()`, and does not pass the policy. */
  get network(): AgentNetwork {
    return this.lifecycle.services.network;
  }

  /** Sends messages. It needs `connect()`, and does not pass the policy. */
  get rooms(): Rooms {
    return this.lifecycle.services.rooms;
  }

  /** A client with the agent's key. It needs `connect()`, and can pay only with the `spending` of an action. */
  get client(): Client {
    return this.lifecycle.services.client;
  }

  /** @internal */
  get replaceable(): ReplaceableEvents {
    return this.lifecycle.services.replaceable;
  }

  /** @internal */
  get closing(): AbortSignal {
    return this.lifecycle.services.closing;
  }

  /** Opens the store and the relays. From then on signals are stored, and wait for an agent to start. */
  connect(): Promise<void> {
    return this.lifecycle.connect();
  }

  /** Closes the runtime for good. Running handlers get 30 s to end. What is unhandled or unsent resumes at the next start. */
  disconnect(): Promise<void> {
    return this.lifecycle.disconnect();
  }

  /** Runs a built-in or declared action, if the policy allows it. A refusal or a failure is returned, not thrown. */
  async perform(type: string, args: unknown = {}): Promise<ActionOutcome> {
    return this.lifecycle.services.executor.perform(type, args);
  }

  /** Finds up to 32 announced runners that are tagged `tool`, and returns them as actions. */
  tools(options?: ToolOptions): Promise<Action[]> {
    return discoverTools(this, options);
  }

  /** @internal */
  declare(action: Action): void {
    this.actions.declare(action);
  }

  /** @internal */
  listenTo(channel: Channel): Promise<void> {
    return this.lifecycle.services.intake.listenTo(channel);
  }
}

/** Performs a built-in action that publishes an event, and throws unless it is done. */
async function publishBy(runtime: AgentRuntime, type: string, args: object): Promise<Published> {
  return resultOrThrow(await runtime.perform(type, args)) as Published;
}
