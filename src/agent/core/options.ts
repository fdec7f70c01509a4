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

const amount = z.int().min(0);

const POLICY = z.strictObject({
  /** What all actions together may pay in 24 hours. */
  msatsPerDay: amount.default(0),
  /** Whether that may be spent on what a stranger asks for. */
  strangersMaySpend: z.boolean().default(false),
  /** Whether a model that has just read an action's result may spend, and run what is preapproved. */
  trustResults: z.boolean().default(false),
  /** The dangerous actions that need no approval when their cause is trusted. */
  preapproved: z.array(z.string()).default([]),
  /** How many messages of one stranger are handled in one kind of room, until none has been for an hour. */
  turnsPerConversation: amount.default(20),
  /** For all strangers together: in direct messages, in channels, in threads, and for all other signals. */
  signalsPerHour: amount.default(120),
  /** For all strangers together, and again for trusted causes. */
  modelCallsPerDay: amount.default(500),
  /** For all strangers together. `safe` actions do not count. */
  actionsPerHour: amount.default(240),
});

const OPTIONS = z.strictObject({
  /** By default, NOSTR_RELAYS. */
  relays: z.array(field.relay).min(1).optional(),
  /** Hex or an nsec. By default AGENT_SECRET_KEY, or else a key that is made once and kept in DATA_DIR. */
  privateKey: field.parsedAs(secretKey).optional(),
  /** The key that directs the agent and approves its dangerous actions. By default, AGENT_OWNER. */
  owner: field.pubkey.optional(),
  /** Other keys that are trusted, and may delegate actions. */
  allowed: z.array(field.pubkey).default([]),
  /** The NIP-29 groups to join. A group's relay is by default the first of `relays`. */
  channels: z
    .array(z.strictObject({ id: field.groupId, relay: field.relay.optional(), name: z.string().optional() }))
    .default([]),
  /** Topics, for the signals that find services, projects and bounties. */
  interests: z.array(z.string().trim().toLowerCase().overwrite(field.withoutHash).min(1)).default([]),
  /** The repositories to watch, each as `30617:<owner>:<id>` or an naddr. */
  repositories: z.array(field.repository).default([]),
  policy: POLICY.prefault({}),
});

export type PolicyOptions = z.output<typeof POLICY>;

export interface RuntimeOptions extends z.input<typeof OPTIONS> {
  /** A Nostr Wallet Connect URL, or a wallet. It pays only within `policy.msatsPerDay`. */
  wallet?: string | Wallet;
  /** The settings. By default, the environment's and those in `.env`. */
  env?: Environment;
  log?: Logger;
  clock?: Clock;
  /** Decides which of the relays that strangers name may be dialled. By default, public ones. */
  guard?: AddressGuard;
}

export interface Channel {
  id: string;
  relay: string;
  name?: string;
}

export interface AgentSettings extends Omit<z.output<typeof OPTIONS>, "channels">, CommonSettings {
  env: Environment;
  relays: string[];
  privateKey: Uint8Array;
  channels: Channel[];
}

export function agentSettings(options: RuntimeOptions): AgentSettings {
  const { env = readEnvironment(), wallet: _wallet, log: _log, clock: _clock, guard: _guard, ...plain } = options;
  const { data, error } = OPTIONS.safeParse(plain);
  if (error) throw new SetupError(`Mend the agent's options. ${field.describeIssues(error)}`);
  const relays = [...new Set(data.relays ?? setting(env, "NOSTR_RELAYS", relayList))];
  const [home] = relays;
  if (!home) throw new SetupError("The agent has no relays. Give it `relays`, or set NOSTR_RELAYS.");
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
    channels: data.channels.map((channel) => ({ ...channel, relay: channel.relay ?? home })),
  };
}
