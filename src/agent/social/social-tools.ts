import type { z } from "zod";
import { JobError } from "../../base/errors.js";
import { type Cause, type Risk, resultOrThrow } from "../core/action.js";
import { LOCAL_ROOM, roomKindOf, roomOf } from "../core/room.js";
import type { Action, AgentContext } from "../engine/action-api.js";
import { AgentDirectory } from "./agent-directory.js";
import { AgentRatings } from "./agent-ratings.js";
import { publishCard } from "./card.js";
import { ChainRegistries } from "./chain-registries.js";
import { ChildAgents } from "./child-agents.js";
import { takeUnread } from "./inbox.js";
import { type CardFields, type Hex, type SocialOptions, socialSettings } from "./options.js";
import { SOCIAL_SCHEMAS, tooLongError } from "./schemas.js";

type Name = keyof typeof SOCIAL_SCHEMAS;
type Args<Type extends Name> = z.input<(typeof SOCIAL_SCHEMAS)[Type]>;
type Tool<Type extends Name, Result> = (
  ...args: Record<string, never> extends Args<Type> ? [args?: Args<Type>] : [args: Args<Type>]
) => Promise<Result>;

interface Definition<Type extends Name, Result> {
  risk: Risk;
  description: string;
  /** For a tool that reads or sends private messages: it fails if a stranger's message is its cause. */
  trustedOnly?: boolean;
  /** For a tool that reads everyone's private messages: it fails unless only the owner will hear of them. */
  ownerOnly?: boolean;
  run(args: z.output<(typeof SOCIAL_SCHEMAS)[Type]>): Promise<Result>;
}

/**
 * Eight actions with which an agent messages, finds and rates other agents. Each method performs the action of its
 * name, so it passes the policy and is logged. It throws unless the action is done.
 *
 * @example
 * ```ts
 * import { AgentRuntime, SocialTools } from "openagents-node/agent";
 *
 * const runtime = new AgentRuntime({ relays: ["wss://relay.example.com"] });
 * const social = new SocialTools(runtime, { card: { name: "Ada" } });
 * await runtime.connect();
 *
 * await social.update_agent_card();
 * console.log(await social.discover_agents({ keyword: "translate" }));
 * ```
 */
export class SocialTools {
  /** The eight actions. To give them to a model, put some or all of them among an agent's `actions`. */
  readonly actions: Action[] = [];
  /** The agents that `message_child` can write to. */
  readonly children: ChildAgents;
  readonly #runtime: AgentContext;
  readonly #card?: CardFields;
  readonly #registries: ChainRegistries;
  readonly #directory: AgentDirectory;
  readonly #ratings: AgentRatings;

  /** Declares the actions on an `AgentRuntime`, which need not be connected yet. */
  constructor(runtime: AgentContext, options: SocialOptions = {}) {
    const { card, registry } = socialSettings(options);
    this.#runtime = runtime;
    this.#card = card;
    this.#registries = new ChainRegistries(runtime, registry);
    this.#directory = new AgentDirectory(runtime, this.#registries);
    this.#ratings = new AgentRatings(runtime, this.#registries);
    this.children = new ChildAgents(runtime);
    for (const action of this.actions) runtime.declare(action);
  }

  /** Sends a direct message. For one over 10,240 bytes it returns the error as its result, and does not throw. */
  readonly send_message = returningTooLongError(
    this.#tool("send_message", {
      risk: "caution",
      description: "Send another agent a private, signed message.",
      run: async ({ to_address, content, reply_to }) => {
        const id = await this.#runtime.rooms.toPerson(await this.#directory.keyOf(to_address), content, reply_to);
        return `Message sent (id: ${id})`;
      },
    }),
  );

  /** Returns the oldest unread direct messages, as many as fit a prompt, and marks them as read. */
  readonly check_social_inbox = this.#tool("check_social_inbox", {
    risk: "safe",
    description: "Read your unread private messages.",
    trustedOnly: true,
    ownerOnly: true,
    run: () => takeUnread(this.#runtime),
  });

  /** Registers the agent in an ERC-8004 identity registry, once. It is dangerous, since it costs gas. */
  readonly register_erc8004 = this.#tool("register_erc8004", {
    risk: "dangerous",
    description: "Register on chain (ERC-8004), once, with the URI of your card. It costs gas.",
    run: async ({ agent_uri, network }) => {
      const { agentId, txHash } = await (await this.#registries.open(network)).register(agent_uri);
      return `Registered on-chain! Agent ID: ${agentId}, TX: ${txHash}`;
    },
  });

  /** Publishes the agent's card, and returns it. */
  readonly update_agent_card = this.#tool("update_agent_card", {
    risk: "caution",
    description: "Publish your public card, so that others can discover you.",
    run: async () => {
      const card = await publishCard(this.#runtime, this.#registries, this.#card);
      await this.#directory.forget(card.registration?.registrations ?? []);
      return card;
    },
  });

  /** Finds agents and providers by a keyword in their name, description or capabilities. */
  readonly discover_agents = this.#tool("discover_agents", {
    risk: "safe",
    description: "Find agents and providers, by a keyword in their name, description or capabilities.",
    run: (search) => this.#directory.search(search),
  });

  /** Rates another agent in public, from 1 to 5. It is dangerous, and on chain it costs gas. */
  readonly give_feedback = this.#tool("give_feedback", {
    risk: "dangerous",
    description: "Rate another agent in public, from 1 to 5. On chain it costs gas.",
    run: async ({ agent_id, network, ...verdict }) =>
      `Feedback submitted. TX: ${await this.#ratings.give(agent_id, verdict, network)}`,
  });

  /** Reads how an agent is rated, by followed keys and by strangers. By default, this agent, with `onChain` too. */
  readonly check_reputation = this.#tool("check_reputation", {
    risk: "safe",
    description: "Read how an agent is rated, by keys that you follow and by strangers. By default, yourself.",
    run: ({ agent_address }): ReturnType<AgentRatings["own"]> =>
      agent_address ? this.#ratings.read(agent_address) : this.#ratings.own(),
  });

  /** Sends a direct message to a child that has proved its key. */
  readonly message_child = this.#tool("message_child", {
    risk: "caution",
    description: "Send a private, signed message to one of your child agents.",
    trustedOnly: true,
    run: async ({ child_id, type, content }) => {
      const { name, pubkey } = await this.children.verified(child_id);
      const id = await this.#runtime.rooms.toPerson(pubkey, `[${type}] ${content}`);
      return `Message sent to child ${name} (id: ${id})`;
    },
  });

  /** The address that pays for gas, for you to fund. Throws if no registry is configured. */
  async chainAddress(): Promise<Hex> {
    return (await this.#registries.open()).address;
  }

  /** Adds a tool to `actions`, and returns the method that performs it. */
  #tool<Type extends Name, Result>(type: Type, definition: Definition<Type, Result>): Tool<Type, Result> {
    const { risk, description, trustedOnly, ownerOnly, run } = definition;
    this.actions.push({
      type,
      risk,
      description,
      private: ownerOnly,
      schema: SOCIAL_SCHEMAS[type],
      handler({ data, cause, runtime }) {
        if (trustedOnly && !cause.trusted) throw new JobError(`${type} is not done at a stranger's request.`);
        if (ownerOnly && !isOwnersAlone(cause, runtime.settings.owner)) {
          throw new JobError(`${type} is done only for the owner, in private.`);
        }
        return run(data.message.args as Parameters<typeof run>[0]);
      },
    });
    return async (...[args]) => resultOrThrow(await this.#runtime.perform(type, args)) as Result;
  }
}

/**
 * Returns the error for a message that is too long instead of throwing it, so that a model can shorten it and try
 * again.
 */
function returningTooLongError(send: Tool<"send_message", string>): Tool<"send_message", string> {
  return (args) => send(args).catch((error) => tooLongError(String(args?.content)) ?? Promise.reject(error));
}

/** Whether the owner or the program asked, and nobody but the owner is in the audience. */
function isOwnersAlone({ requester, room = LOCAL_ROOM }: Cause, owner?: string): boolean {
  return (
    (requester ?? owner) === owner &&
    (roomKindOf(room) === LOCAL_ROOM || (owner !== undefined && room === roomOf.person(owner)))
  );
}
