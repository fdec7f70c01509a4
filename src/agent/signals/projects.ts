import { toSeconds } from "../../base/clock.js";
import { type Filter, type HashedEvent, isHex32, tagValue, tagValues } from "../../nostr/event.js";
import type { AgentRuntime } from "../agent-runtime.js";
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
import { fieldsOfEvent, type SignalFields, type SignalGroup, type SignalRule } from "../core/signal.js";
import { announcementAt, isWatched, maintainersIn, maintainersOf, repositoryOf } from "../nostr/repositories.js";
import { roomOf } from "../nostr/rooms.js";
import { addressOf, hasLabel, LABEL_NAMESPACE, mentionsOf, parentOf } from "../nostr/threads.js";
import { AGENT_RETENTION } from "../store/agent-store.js";
import { commentOnPost, messageSender, replyInRoom, reviewWith } from "./responses.js";

const REVIEWS = {
  APPROVE: reviewWith("approve"),
  REQUEST_CHANGES: reviewWith("request_changes"),
  COMMENT: reviewWith("comment"),
};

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
      read: (event, runtime) => (event.kind === PATCH ? watched(event, runtime) : readPush(event, runtime)),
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
      read: (event, runtime) =>
        tagValues(event.tags, "t").some((topic) => /^bounty$/i.test(topic)) && watched(event, runtime),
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
      read: watched,
      reply: commentOnPost,
    },
    { type: "task_completed", task: "An issue has been resolved.", kinds: [RESOLVED], read: readResolution },
    labelled("collab_request", "Someone offers to work on a repository."),
    labelled("review_submitted", "A patch has been reviewed."),
    labelled("task_assigned", "An issue has been assigned to you.", { byMaintainer: true, naming: true }),
    labelled("milestone_reached", "A repository has reached a milestone.", { byMaintainer: true }),
    labelled("agent_mentioned", "A repository's news mentions you.", {
      label: "project_status_update",
      byMaintainer: true,
      naming: true,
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
      async read(event, runtime) {
        const id = tagValue(event.tags, "k") === String(COMMENT) && parentOf(event);
        const parent = id ? await runtime.network.find(id) : undefined;
        return parent !== undefined && hasLabel(parent, "review_submitted") && readRelevantComment(event, runtime);
      },
      reply: replyInRoom,
    },
  ],
};

/** The rule for a comment with a label. With `naming`, the comment must mention the agent. */
function labelled(
  type: string,
  task: string,
  terms: { label?: string; byMaintainer?: boolean; naming?: boolean } = {},
): SignalRule {
  const { label = type, byMaintainer, naming } = terms;
  async function read(event: HashedEvent, runtime: AgentRuntime): Promise<SignalFields | false> {
    if (!hasLabel(event, label) || (naming && !mentionsOf(event).includes(runtime.pubkey))) return false;
    const finding = await readRelevantComment(event, runtime);
    if (!finding || !byMaintainer) return finding;
    return (await maintainersOf(finding.projectId, runtime)).includes(event.pubkey) && finding;
  }
  return { type, task: `${task} Your response is a public comment.`, kinds: [COMMENT], read, reply: replyInRoom };
}

/** A comment concerns the agent if its repository is watched, or it names the agent. */
async function readRelevantComment(
  event: HashedEvent,
  runtime: AgentRuntime,
): Promise<(SignalFields & { projectId: string }) | false> {
  const projectId = await repositoryOf(event, runtime);
  if (!projectId || !(isWatched(projectId, runtime) || tagValues(event.tags, "p").includes(runtime.pubkey)))
    return false;
  return { projectId, room: roomOf.thread(event), parentCid: parentOf(event) };
}

async function watched(event: HashedEvent, runtime: AgentRuntime): Promise<SignalFields | false> {
  const projectId = await repositoryOf(event, runtime);
  const messagePreview = [tagValue(event.tags, "subject"), event.content].filter(Boolean).join("\n");
  return projectId !== undefined && isWatched(projectId, runtime) && { projectId, messagePreview };
}

async function readPush({ pubkey, tags }: HashedEvent, runtime: AgentRuntime): Promise<SignalFields | false> {
  for (const projectId of runtime.settings.repositories) {
    if (announcementAt(projectId)["#d"][0] !== tagValue(tags, "d")) continue;
    if ((await maintainersOf(projectId, runtime)).includes(pubkey)) return { projectId };
  }
  return false;
}

async function readResolution(event: HashedEvent, runtime: AgentRuntime): Promise<SignalFields | false> {
  const taskId =
    event.tags.find(([name, , , marker]) => name === "e" && marker === "root")?.[1] ?? tagValue(event.tags, "e");
  const issue = isHex32(taskId) ? await runtime.network.find(taskId) : undefined;
  const projectId = issue?.kind === ISSUE && (await repositoryOf(issue, runtime));
  if (!issue || !projectId || !(isWatched(projectId, runtime) || issue.pubkey === runtime.pubkey)) return false;
  return [issue.pubkey, ...(await maintainersOf(projectId, runtime))].includes(event.pubkey) && { projectId, taskId };
}

async function findUnreviewed(runtime: AgentRuntime): Promise<SignalFields[]> {
  const { network, settings, clock, pubkey } = runtime;
  const own = (await network.query({ kinds: [REPOSITORY], authors: [pubkey] })).flatMap(
    (event) => addressOf(event) ?? [],
  );
  const findings: SignalFields[] = [];
  for (const projectId of new Set([...settings.repositories, ...own])) {
    const since = toSeconds(clock.now() - AGENT_RETENTION);
    const sent = await network.query({ kinds: [PATCH, PULL_REQUEST], "#a": [projectId], since, limit: 100 });
    // The later patches of a series point to the one before, and share the first one's status.
    const heads = sent.filter(
      (one) => one.pubkey !== pubkey && (one.kind === PULL_REQUEST || !tagValue(one.tags, "e")),
    );
    if (heads.length === 0) continue;
    const answers = await network.query({ kinds: [COMMENT, ...STATUSES], "#e": heads.map(({ id }) => id) });
    const maintainers = await maintainersOf(projectId, runtime);
    for (const head of heads) {
      const its = answers.filter(({ tags }) => tagValues(tags, "e").includes(head.id));
      const status = its.find((one) => one.kind !== COMMENT && [head.pubkey, ...maintainers].includes(one.pubkey));
      const reviewed = its.some((one) => one.pubkey !== head.pubkey && hasLabel(one, "review_submitted"));
      if (!reviewed && (status?.kind ?? OPEN) === OPEN)
        findings.push({ ...fieldsOfEvent(head), subject: head.id, projectId });
    }
  }
  return findings;
}
