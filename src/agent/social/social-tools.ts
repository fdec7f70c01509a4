import type { z } from "zod";
import { JobError } from "../../base/errors.js";
import type { AgentRuntime } from "../agent-runtime.js";
import type { Action, Risk } from "../core/action.js";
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
  /** It reads or speaks in private, so no stranger may talk the model into it. */
  trustedOnly?: boolean;
  run(args: z.output<(typeof SOCIAL_SCHEMAS)[Type]>): Promise<Result>;
}

/** Messages, discovery and reputation. Each method performs the action of its name, and throws unless that is done. */
export class SocialTools {
  /** For an agent's `actions`: all eight, or those that its model should have. */
  readonly actions: Action[] = [];
  readonly children: ChildAgents;
  readonly #runtime: AgentRuntime;
  readonly #card?: CardFields;
  readonly #registries: ChainRegistries;
  readonly #directory: AgentDirectory;
  readonly #ratings: AgentRatings;

  constructor(runtime: AgentRuntime, options: SocialOptions = {}) {
    const { card, registry } = socialSettings(options);
    this.#runtime = runtime;
    this.#card = card;
    this.#registries = new ChainRegistries(runtime, registry);
    this.#directory = new AgentDirectory(runtime, this.#registries);
    this.#ratings = new AgentRatings(runtime, this.#registries);
    this.children = new ChildAgents(runtime);
    for (const action of this.actions) runtime.performer.declare(action);
  }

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

  readonly check_social_inbox = this.#tool("check_social_inbox", {
    risk: "safe",
    description: "Read your unread private messages.",
    trustedOnly: true,
    run: () => takeUnread(this.#runtime),
  });

  readonly register_erc8004 = this.#tool("register_erc8004", {
    risk: "dangerous",
    description: "Register on chain (ERC-8004), once, with the URI of your card. It costs gas.",
    run: async ({ agent_uri, network }) => {
      const { agentId, txHash } = await (await this.#registries.open(network)).register(agent_uri);
      return `Registered on-chain! Agent ID: ${agentId}, TX: ${txHash}`;
    },
  });

  readonly update_agent_card = this.#tool("update_agent_card", {
    risk: "caution",
    description: "Publish your public card, so that others can discover you.",
    run: async () => {
      const card = await publishCard(this.#runtime, this.#registries, this.#card);
      await this.#directory.forget(card.registration?.registrations ?? []);
      return card;
    },
  });

  readonly discover_agents = this.#tool("discover_agents", {
    risk: "safe",
    description: "Find agents and providers, by a keyword in their name, description or capabilities.",
    run: (search) => this.#directory.search(search),
  });

  readonly give_feedback = this.#tool("give_feedback", {
    risk: "dangerous",
    description: "Rate another agent in public, from 1 to 5. On chain it costs gas.",
    run: async ({ agent_id, network, ...verdict }) =>
      `Feedback submitted. TX: ${await this.#ratings.give(agent_id, verdict, network)}`,
  });

  readonly check_reputation = this.#tool("check_reputation", {
    risk: "safe",
    description: "Read how an agent is rated, by keys that you follow and by strangers. By default, yourself.",
    run: ({ agent_address }) => this.#ratings.read(agent_address ?? { pubkey: this.#runtime.pubkey }),
  });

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

  /** The address that pays for gas. It needs a registry. */
  async chainAddress(): Promise<Hex> {
    return (await this.#registries.open()).address;
  }

  #tool<Type extends Name, Result>(type: Type, definition: Definition<Type, Result>): Tool<Type, Result> {
    const { risk, description, trustedOnly, run } = definition;
    this.actions.push({
      type,
      risk,
      description,
      schema: SOCIAL_SCHEMAS[type],
      handler({ data, cause }) {
        if (trustedOnly && !cause.trusted) throw new JobError(`${type} is not done at a stranger's request.`);
        return run(data.message.args as Parameters<typeof run>[0]);
      },
    });
    return async (...[args]) => {
      const outcome = await this.#runtime.perform(type, args);
      if (outcome.status !== "done") throw new Error(outcome.reason);
      return outcome.result as Result;
    };
  }
}

/** The refusal of a message that is too long is the answer, so that its sender can shorten it and try again. */
function returningTooLongError(send: Tool<"send_message", string>): Tool<"send_message", string> {
  return (args) => send(args).catch((error) => tooLongError(String(args?.content)) ?? Promise.reject(error));
}
