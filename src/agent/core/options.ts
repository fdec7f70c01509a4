import { z } from "zod";
import type { AddressGuard } from "../../base/address-guard.js";
import type { Clock } from "../../base/clock.js";
import { SetupError } from "../../base/errors.js";
import type { Logger } from "../../base/logger.js";
import { agentSecretKey } from "../../base/settings/agent-key.js";
import { type CommonSettings, commonSettings } from "../../base/settings/common.js";
import { type Environment, readEnvironment, setting } from "../../base/settings/environment.js";
import { publicKey, secretKey } from "../../base/settings/formats.js";
import { relayList } from "../../relay-client/settings.js";
import type { Wallet } from "../../wallet/wallet.js";
import * as field from "./fields.js";

/**
 * The limits on what an agent does and spends. An hour or a day counts from its first use.
 *
 * @example
 * ```ts
 * import { AgentRuntime } from "openagents-node/agent";
 *
 * new AgentRuntime({ policy: { msatsPerDay: 100_000, preapproved: ["give_feedback"] } });
 * ```
 */
export interface PolicyOptions {
  /** What all actions together may pay in a day. The default is 0. */
  msatsPerDay: number;
  /** Whether that may be spent for a cause that is untrusted or in doubt. The default is false. */
  strangersMaySpend: boolean;
  /**
   * Whether a model that has just read an action's result may spend, and run what is preapproved. The default is false.
   */
  trustResults: boolean;
  /** The dangerous actions that need no approval when their cause is trusted and not in doubt. */
  preapproved: string[];
  /**
   * How many messages from one stranger are handled in one kind of room, until an hour passes without one. The default
   * is 20.
   */
  turnsPerConversation: number;
  /** The limit on all strangers' signals together, in each kind of room. The default is 120. */
  signalsPerHour: number;
  /** The limit on model calls for each of: trusted causes, paid jobs, and all other causes. The default is 500. */
  modelCallsPerDay: number;
  /** The limit on actions with an untrusted cause. `safe` actions do not count. The default is 240. */
  actionsPerHour: number;
}

/**
 * The options of an `AgentRuntime`. A public key may be hex or an npub.
 *
 * @example
 * ```ts
 * import type { RuntimeOptions } from "openagents-node/agent";
 *
 * export const options: RuntimeOptions = {
 *   relays: ["wss://relay.example.com"],
 *   owner: "npub1…",
 *   channels: [{ id: "general" }],
 * };
 * ```
 */
export interface RuntimeOptions {
  /** Where the agent reads and writes. By default, NOSTR_RELAYS. */
  relays?: string[];
  /** Hex or an nsec. By default AGENT_SECRET_KEY, or else a key that is made once and kept in DATA_DIR. */
  privateKey?: string;
  /** The key that directs the agent and approves its dangerous actions. By default, AGENT_OWNER. */
  owner?: string;
  /** Other trusted keys. They may delegate actions, but not approve them. */
  allowed?: string[];
  /** The NIP-29 groups to join. A group's relay is by default the first of `relays`. */
  channels?: { id: string; relay?: string; name?: string }[];
  /** Topics, for the signals that find services, projects and bounties. */
  interests?: string[];
  /** The repositories to watch besides the agent's own, each as `30617:<owner>:<id>` or an naddr. */
  repositories?: string[];
  /** The limits that differ from the defaults. */
  policy?: Partial<PolicyOptions>;
  /** A Nostr Wallet Connect URL, or a wallet. It pays only within `policy.msatsPerDay`. */
  wallet?: string | Wallet;
  /** The settings. By default, the environment's and those in `.env`. */
  env?: Environment;
  /** By default, a logger at the level in LOG_LEVEL. */
  log?: Logger;
  /** By default, the system's clock. */
  clock?: Clock;
  /** Decides which of the addresses that strangers name may be dialled. By default, public ones. */
  guard?: AddressGuard;
}

/** A NIP-29 group that the agent is in. */
export interface Channel {
  /** The group's id. */
  id: string;
  /** The relay that hosts the group. */
  relay: string;
  /** What the group is called in signals and prompts. */
  name?: string;
}

/** A runtime's options after checking, with the defaults filled in. Public keys are in hex. */
export interface AgentSettings extends CommonSettings {
  /** The environment that the settings were read from. */
  env: Environment;
  /** Where the agent reads and writes. */
  relays: string[];
  /** @internal */
  privateKey: Uint8Array;
  /** The key that directs the agent. */
  owner?: string;
  /** The other trusted keys. */
  allowed: string[];
  /** The groups that the operator named. */
  channels: Channel[];
  /** The topics, in lower case and without `#`. */
  interests: string[];
  /** The addresses of the watched repositories. */
  repositories: string[];
  /** The limits on what the agent does and spends. */
  policy: PolicyOptions;
}

const amount = z.int().min(0);

const POLICY = z.strictObject({
  msatsPerDay: amount.default(0),
  strangersMaySpend: z.boolean().default(false),
  trustResults: z.boolean().default(false),
  preapproved: z.array(z.string()).default([]),
  turnsPerConversation: amount.default(20),
  signalsPerHour: amount.default(120),
  modelCallsPerDay: amount.default(500),
  actionsPerHour: amount.default(240),
});

const OPTIONS = z.strictObject({
  relays: z.array(field.relay).min(1).optional(),
  privateKey: field.parsedAs(secretKey).optional(),
  owner: field.pubkey.optional(),
  allowed: z.array(field.pubkey).default([]),
  channels: z
    .array(z.strictObject({ id: field.groupId, relay: field.relay.optional(), name: z.string().optional() }))
    .default([]),
  interests: z.array(z.string().trim().toLowerCase().overwrite(field.withoutHash).min(1)).default([]),
  repositories: z.array(field.repository).default([]),
  policy: POLICY.prefault({}),
});

/** Checks the options, and fills in what they leave out from the environment. Throws a SetupError. */
export function agentSettings(options: RuntimeOptions): AgentSettings {
  const { env = readEnvironment(), wallet: _wallet, log: _log, clock: _clock, guard: _guard, ...plain } = options;
  const { data, error } = OPTIONS.safeParse(plain);
  if (error) throw new SetupError(`Fix the agent's options. ${field.describeIssues(error)}`);
  const relays = [...new Set(data.relays ?? setting(env, "NOSTR_RELAYS", relayList))];
  const [firstRelay] = relays;
  if (!firstRelay) throw new SetupError("The agent has no relays. Give it `relays`, or set NOSTR_RELAYS.");
  if (new Set(data.channels.map(({ id }) => id)).size < data.channels.length) {
    throw new SetupError("Two channels have the same id. An agent can be in only one of them.");
  }
  const common = commonSettings(env);
  return {
    ...data,
    ...common,
    env,
    relays,
    privateKey: data.privateKey ?? agentSecretKey(env),
    owner: data.owner ?? setting(env, "AGENT_OWNER", publicKey),
    channels: data.channels.map((channel) => ({ ...channel, relay: channel.relay ?? firstRelay })),
  };
}

/** Whether a key is the owner's or an allowed one. */
export function isTrusted(
  pubkey: string | undefined,
  { owner, allowed }: Pick<AgentSettings, "owner" | "allowed">,
): boolean {
  return pubkey !== undefined && (pubkey === owner || allowed.includes(pubkey));
}
