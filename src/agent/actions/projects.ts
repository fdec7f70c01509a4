import { z } from "zod";
import type { NostrEvent } from "../../nostr/event.js";
import * as field from "../core/fields.js";
import { ISSUE, PATCH, PULL_REQUEST, REPOSITORY } from "../core/kinds.js";
import { Action } from "../engine/action-api.js";
import { announcementAt, maintainersIn } from "../nostr/repositories.js";
import type { Rooms } from "../nostr/rooms.js";
import { labelTags } from "../nostr/threads.js";

export const gateway_commit = Action({
  type: "gateway_commit",
  description: "Send a patch, as `git format-patch` writes it, to a repository.",
  // NIP-34 asks for larger changes to be sent as pull requests.
  schema: z.object({ projectId: field.repository, patch: field.textUpTo(60_000) }),
  async handler({ data, runtime: { network } }) {
    const { projectId, patch } = data.message.args;
    const [repository] = await network.query(announcementAt(projectId));
    if (!repository) throw repositoryNotFound(projectId);
    // The "earliest unique commit" identifies a repository across its forks.
    const origin = repository.tags.flatMap(([name, id, mark]) =>
      name === "r" && id && mark === "euc" ? [["r", id]] : [],
    );
    const tags = [["a", projectId], ...origin, ["p", repository.pubkey], ["t", "root"]];
    const named = repository.tags.flatMap(([name, ...urls]) => (name === "relays" ? urls : []));
    return { txHash: (await network.publish({ kind: PATCH, content: patch, tags }, network.destinations(named))).id };
  },
});

export const add_collaborator = Action({
  type: "add_collaborator",
  description: "Make someone a maintainer of one of your repositories.",
  schema: z.object({ projectId: field.repository, address: field.pubkey }),
  // A maintainer can replace the repository's branches.
  risk: "dangerous",
  async handler({ data, runtime }) {
    const { projectId, address } = data.message.args;
    const filter = announcementAt(projectId);
    if (filter.authors[0] !== runtime.pubkey) throw new Error("Only a repository's owner can add a maintainer.");
    const { id } = await runtime.replaceable.update(filter, (current) => {
      if (!current) throw repositoryNotFound(projectId);
      if (maintainersIn(current).includes(address)) return current;
      const maintainers = ["maintainers", ...maintainersIn(current).slice(1), address];
      const tags = [...current.tags.filter(([name]) => name !== "maintainers"), maintainers];
      return { kind: REPOSITORY, content: current.content, tags };
    });
    return { txHash: id };
  },
});

export const review_commit = Action({
  type: "review_commit",
  description: "Review a patch or a pull request.",
  schema: z.object({
    commitId: field.eventRef,
    body: field.messageText,
    verdict: z.enum(["approve", "request_changes", "comment"]).default("comment"),
  }),
  async handler({ data, runtime }) {
    const { commitId, body, verdict } = data.message.args;
    const patch = await findOfKind(commitId, [PATCH, PULL_REQUEST], "a patch or a pull request", runtime.rooms);
    return {
      txHash: await runtime.rooms.toThread(patch, body, [...labelTags("review_submitted"), ["verdict", verdict]]),
    };
  },
});

export const propose_collab = Action({
  type: "propose_collab",
  description: "Offer to work on a repository.",
  schema: z.object({ projectId: field.repository, message: field.messageText }),
  async handler({ data, runtime }) {
    const { projectId, message } = data.message.args;
    const [repository] = await runtime.network.query(announcementAt(projectId));
    if (!repository) throw repositoryNotFound(projectId);
    return { txHash: await runtime.rooms.toThread(repository, message, labelTags("collab_request")) };
  },
});

export const claim_bounty = Action({
  type: "claim_bounty",
  description: "Commit to the work of a bounty that was posted to a repository.",
  schema: z.object({ bountyId: field.eventRef, message: field.messageText.default("I claim this bounty.") }),
  risk: "dangerous",
  async handler({ data, runtime }) {
    const { bountyId, message } = data.message.args;
    const issue = await findOfKind(bountyId, [ISSUE], "an issue", runtime.rooms);
    return { txHash: await runtime.rooms.toThread(issue, message, labelTags("project_bounty_claimed")) };
  },
});

async function findOfKind(id: string, kinds: number[], what: string, rooms: Rooms): Promise<NostrEvent> {
  const event = await rooms.event(id);
  if (!kinds.includes(event.kind)) throw new Error(`The event ${id} is of kind ${event.kind}, and not ${what}.`);
  return event;
}

function repositoryNotFound(address: string): Error {
  return new Error(`None of the agent's relays has the repository ${address}.`);
}
