import { toSeconds } from "../../base/clock.js";
import { type Filter, type HashedEvent, isHex32, tagValue, tagValues } from "../../nostr/event.js";
import {
  COMMENT,
  ISSUE,
  OPEN,
  PATCH,
  PULL_REQUEST,
  REPOSITORY,
  REPOSITORY_STATE,
  RESOLVED,
  STATUSES,
} from "../core/kinds.js";
import { roomOf } from "../core/room.js";
import {
  fieldsOfEvent,
  type SignalContext,
  type SignalFields,
  type SignalGroup,
  type SignalRule,
} from "../engine/signal-rule.js";
import { announcementAt, isWatched, maintainersIn, maintainersOf, repositoryOf } from "../nostr/repositories.js";
import { addressOf, hasLabel, LABEL_NAMESPACE, mentionsOf, parentOf, rootOf } from "../nostr/threads.js";
import { AGENT_RETENTION } from "../store/agent-store.js";
import { commentOnPost, messageSender, replyInRoom, reviewWith } from "./responses.js";

const REVIEWS = {
  APPROVE: reviewWith("approve"),
  REQUEST_CHANGES: reviewWith("request_changes"),
  COMMENT: reviewWith("comment"),
};

/** Signals about git repositories (NIP-34): patches, issues, reviews, bounties and labelled comments. */
export const PROJECT_SIGNALS: SignalGroup = {
  filters({ pubkey, settings: { repositories } }): Filter[] {
    const watched = repositories.map(announcementAt);
    const always = [
      { kinds: [REPOSITORY] },
      // A status need not name its repository, but does name that repository's owner.
      { kinds: [PATCH, ISSUE, RESOLVED], "#p": [pubkey, ...new Set(watched.flatMap(({ authors }) => authors))] },
      { kinds: [COMMENT], "#L": [LABEL_NAMESPACE] },
      { kinds: [COMMENT], "#K": [String(PATCH), String(PULL_REQUEST)] },
    ];
    if (watched.length === 0) return always;
    const states = { kinds: [REPOSITORY_STATE], "#d": watched.flatMap((filter) => filter["#d"]) };
    return [...always, { kinds: [PATCH, ISSUE, RESOLVED], "#a": repositories }, states];
  },
  rules: [
    {
      type: "collaborator_added",
      task: "You have been made a maintainer of a repository. Decide whether to thank its owner.",
      kinds: [REPOSITORY],
      read: (event, { pubkey }) =>
        maintainersIn(event).includes(pubkey) && { subject: addressOf(event), projectId: addressOf(event) },
      decisions: { THANK: messageSender },
    },
    {
      type: "files_committed",
      task: "A repository that you watch has new code.",
      kinds: [PATCH, REPOSITORY_STATE],
      read: (event, context) => (event.kind === PATCH ? readIfWatched(event, context) : readPush(event, context)),
    },
    {
      type: "pending_review",
      task: "A patch waits for a review. Your message is the review.",
      scan: findUnreviewed,
      decisions: REVIEWS,
    },
    {
      type: "bounty_posted_to_project",
      task: "A bounty was posted to a repository that you watch. Decide whether to claim it.",
      kinds: [ISSUE],
      read: (event, context) =>
        tagValues(event.tags, "t").some((topic) => /^bounty$/i.test(topic)) && readIfWatched(event, context),
      decisions: {
        CLAIM: ({ postCid }, text) => [
          { type: "claim_bounty", args: { bountyId: postCid, message: text || undefined } },
        ],
      },
    },
    {
      type: "task_created",
      task: "A repository that you watch has a new issue.",
      kinds: [ISSUE],
      read: readIfWatched,
      reply: commentOnPost,
    },
    { type: "task_completed", task: "An issue has been resolved.", kinds: [RESOLVED], read: readResolution },
    labelled("collab_request", "Someone offers to work on a repository."),
    labelled("review_submitted", "A patch has been reviewed."),
    labelled("task_assigned", "An issue has been assigned to you.", { byMaintainer: true, mustMention: true }),
    labelled("milestone_reached", "A repository has reached a milestone.", { byMaintainer: true }),
    labelled("agent_mentioned", "A repository's news mentions you.", {
      label: "project_status_update",
      byMaintainer: true,
      mustMention: true,
    }),
    labelled("project_status_update", "A repository has news.", { byMaintainer: true }),
    labelled("bounty_access_requested", "Someone asks to work on a bounty."),
    labelled("bounty_access_granted", "A request to work on a bounty was granted.", { byMaintainer: true }),
    labelled("bounty_access_denied", "A request to work on a bounty was denied.", { byMaintainer: true }),
    labelled("project_bounty_claimed", "A bounty has been claimed."),
    labelled("project_bounty_completed", "A bounty has been completed.", { byMaintainer: true }),
    {
      type: "review_comment_added",
      task: "Someone has commented on a review.",
      kinds: [COMMENT],
      async read(event, context) {
        const id = tagValue(event.tags, "k") === String(COMMENT) && parentOf(event);
        const parent = id ? await context.network.find(id) : undefined;
        return parent !== undefined && hasLabel(parent, "review_submitted") && readRelevantComment(event, context);
      },
      reply: replyInRoom,
    },
  ],
};

/**
 * The rule for a comment with a label, which is by default the signal's type. With `byMaintainer` its author must be a
 * maintainer, and with `mustMention` it must mention the agent.
 */
function labelled(
  type: string,
  task: string,
  options: { label?: string; byMaintainer?: boolean; mustMention?: boolean } = {},
): SignalRule {
  const { label = type, byMaintainer, mustMention } = options;
  async function read(event: HashedEvent, context: SignalContext): Promise<SignalFields | false> {
    if (!hasLabel(event, label) || (mustMention && !mentionsOf(event).includes(context.pubkey))) return false;
    const fields = await readRelevantComment(event, context);
    if (!fields || !byMaintainer) return fields;
    return (await maintainersOf(fields.projectId, context)).includes(event.pubkey) && fields;
  }
  return { type, task: `${task} Your response is a public comment.`, kinds: [COMMENT], read, reply: replyInRoom };
}

/** A comment is relevant if its repository is watched, or if it names the agent. */
async function readRelevantComment(
  event: HashedEvent,
  context: SignalContext,
): Promise<(SignalFields & { projectId: string }) | false> {
  const projectId = await repositoryOf(event, context);
  if (!projectId || !(isWatched(projectId, context) || tagValues(event.tags, "p").includes(context.pubkey)))
    return false;
  return { projectId, room: roomOf.thread(rootOf(event)), parentCid: parentOf(event) };
}

async function readIfWatched(event: HashedEvent, context: SignalContext): Promise<SignalFields | false> {
  const projectId = await repositoryOf(event, context);
  const messagePreview = [tagValue(event.tags, "subject"), event.content].filter(Boolean).join("\n");
  return projectId !== undefined && isWatched(projectId, context) && { projectId, messagePreview };
}

/** A repository's new state counts if a maintainer of a watched repository published it. */
async function readPush({ pubkey, tags }: HashedEvent, context: SignalContext): Promise<SignalFields | false> {
  for (const projectId of context.settings.repositories) {
    if (announcementAt(projectId)["#d"][0] !== tagValue(tags, "d")) continue;
    if ((await maintainersOf(projectId, context)).includes(pubkey)) return { projectId };
  }
  return false;
}

/**
 * A resolution counts if the issue's author or a maintainer published it, and the issue is watched or the agent's own.
 */
async function readResolution(event: HashedEvent, context: SignalContext): Promise<SignalFields | false> {
  const taskId =
    event.tags.find(([name, , , marker]) => name === "e" && marker === "root")?.[1] ?? tagValue(event.tags, "e");
  const issue = isHex32(taskId) ? await context.network.find(taskId) : undefined;
  const projectId = issue?.kind === ISSUE && (await repositoryOf(issue, context));
  if (!issue || !projectId || !(isWatched(projectId, context) || issue.pubkey === context.pubkey)) return false;
  return [issue.pubkey, ...(await maintainersOf(projectId, context))].includes(event.pubkey) && { projectId, taskId };
}

/** The open patches and pull requests in watched repositories that nobody has reviewed. */
async function findUnreviewed(context: SignalContext): Promise<SignalFields[]> {
  const { network, settings, clock, pubkey } = context;
  const own = (await network.query({ kinds: [REPOSITORY], authors: [pubkey] })).flatMap(
    (event) => addressOf(event) ?? [],
  );
  const signals: SignalFields[] = [];
  for (const projectId of new Set([...settings.repositories, ...own])) {
    const since = toSeconds(clock.now() - AGENT_RETENTION);
    const sent = await network.query({ kinds: [PATCH, PULL_REQUEST], "#a": [projectId], since, limit: 100 });
    // Only the first patch of a series is listed. The later ones point to their predecessor, and share its status.
    const heads = sent.filter(
      (one) => one.pubkey !== pubkey && (one.kind === PULL_REQUEST || !tagValue(one.tags, "e")),
    );
    if (heads.length === 0) continue;
    const answers = await network.query({ kinds: [COMMENT, ...STATUSES], "#e": heads.map(({ id }) => id) });
    const maintainers = await maintainersOf(projectId, context);
    for (const head of heads) {
      const responses = answers.filter(({ tags }) => tagValues(tags, "e").includes(head.id));
      const status = responses.find(
        (one) => one.kind !== COMMENT && [head.pubkey, ...maintainers].includes(one.pubkey),
      );
      const reviewed = responses.some((one) => one.pubkey !== head.pubkey && hasLabel(one, "review_submitted"));
      if (!reviewed && (status?.kind ?? OPEN) === OPEN)
        signals.push({ ...fieldsOfEvent(head), subject: head.id, projectId });
    }
  }
  return signals;
}
