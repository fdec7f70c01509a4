import { hash } from "node:crypto";
import type { Clock } from "../../base/clock.js";
import { type Limits, TIMING, tooLarge } from "../../base/limits.js";
import { RateLimiter } from "../../base/rate-limiter.js";
import type { NodeProfile } from "../../nip90/announcement.js";
import type { ConnectorHandlers } from "../../rpc/connector.js";
import { RpcError } from "../../rpc/rpc-error.js";
import type { Store } from "../../store/store.js";
import type { ActionTemplate } from "../../template/template.js";
import { readAction } from "../nodes/hello.js";
import type { NodeAnnouncer } from "../nodes/node-announcer.js";

const DONE = { success: true, refreshInterval: TIMING.reannounce };

export interface AnnouncementHandlerDeps {
  store: Store;
  announcer: NodeAnnouncer;
  limits: Limits;
  clock: Clock;
}

/** The calls by which a polling node says what it offers. They may come in any order. */
export function announcementHandlers(
  deps: AnnouncementHandlerDeps,
): Pick<ConnectorHandlers, "announceNode" | "announceEventTemplate"> {
  const { store, announcer, limits, clock } = deps;
  const calls = new RateLimiter(clock, limits.announcementsPerNodeMinute);
  let turn: Promise<unknown> = Promise.resolve();

  /** Each call publishes all that the node has announced in the last hour, so that must not grow without end. */
  async function announceIfItFits(
    node: string,
    profile: NodeProfile | undefined,
    given: ActionTemplate[],
  ): Promise<void> {
    const [earlier, known] = await store.read(
      async ({ nodes }) => [await nodes.profileOf(node), await nodes.actionsOf(node)] as const,
    );
    const bytes = Buffer.byteLength(JSON.stringify([profile ?? earlier, ...byId([...known, ...given]).values()]));
    if (bytes > limits.announcementBytes) {
      const fault = tooLarge("node's announcement", bytes, limits.announcementBytes);
      throw new RpcError("RESOURCE_EXHAUSTED", `${fault} A template counts until an hour after it was last announced.`);
    }
    await announcer.announce(node, profile, byId(given));
  }

  async function announce(
    node: string,
    profile: NodeProfile | undefined,
    actions: ActionTemplate[],
  ): Promise<typeof DONE> {
    if (!calls.spend(node)) {
      throw new RpcError(
        "RESOURCE_EXHAUSTED",
        `A node may announce ${limits.announcementsPerNodeMinute} times a minute.`,
      );
    }
    // In turn, or calls that come together would each find room.
    const announced = turn.then(() => announceIfItFits(node, profile, actions));
    turn = announced.catch(() => {});
    await announced;
    return DONE;
  }

  return {
    announceNode: ({ name, description, iconUrl }, { node }) =>
      announce(node, { name, description, picture: iconUrl }, []),
    announceEventTemplate: async (request, { node }) => announce(node, undefined, [readAction(request)]),
  };
}

/** Existing SDKs give all unnamed runners the same name, so the template is part of the id. */
function byId(actions: ActionTemplate[]): Map<string, ActionTemplate> {
  return new Map(
    actions.map((action) => [hash("sha256", JSON.stringify([action.meta.name, action.template])), action]),
  );
}
