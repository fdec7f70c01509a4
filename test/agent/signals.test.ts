import { describe, expect, test } from "vitest";
import { AutonomousAgent } from "../../src/agent/index.js";
import { SIGNAL_RULES } from "../../src/agent/signals/index.js";
import { drain, listen, now, openRelay, openScene, until } from "./rig.js";

/** An agent that watches a repository, in which there are an issue and a patch from before its first start. */
async function openProject() {
  const scene = await openScene();
  const [founder, maintainer, author] = [scene.person(), scene.person(), scene.person()];
  const old = now() - 3600;
  const repo = founder.publish(
    30617,
    [
      ["d", "tool"],
      ["maintainers", maintainer.pubkey],
    ],
    "",
    old,
  );
  const address = `30617:${founder.pubkey}:tool`;
  const a = ["a", address];
  const issue = author.publish(1621, [a], "It breaks", old);
  const patch = author.publish(1617, [a, ["t", "root"]], "diff", old);
  const options = {
    repositories: [address],
    interests: ["#Machine Learning", "ai"],
    channels: [{ id: "dev", name: "Dev" }],
  };
  return {
    ...scene,
    founder,
    maintainer,
    author,
    old,
    repo,
    address,
    a,
    issue,
    patch,
    start: () => scene.open(options),
  };
}

type Project = Awaited<ReturnType<typeof openProject>>;
type Row = [string, (project: Project) => unknown, object?];

const labelled = (label: string, who: "stranger" | "maintainer", on: "repo" | "issue" | "patch"): Row => [
  label,
  (p) => p[who].comment(p[on], label),
  { projectId: expect.stringMatching(/:tool$/), messagePreview: `About ${label}` },
];

const EVENTS: Row[] = [
  ["dm_received", (p) => p.stranger.dm(p.us, "Hello"), { messagePreview: "Hello" }],
  ["directive", (p) => p.owner.dm(p.us, "Report"), { messagePreview: "Report" }],
  ["channel_message", (p) => p.stranger.publish(9, [["h", "dev"]], "GM"), { channelId: "dev", channelName: "Dev" }],
  [
    "channel_mention",
    (p) =>
      p.stranger.publish(
        9,
        [
          ["h", "dev"],
          ["p", p.us],
        ],
        "You there?",
      ),
    { channelId: "dev" },
  ],
  [
    "reply_to_own_post",
    (p) =>
      p.stranger.publish(
        1,
        [
          ["e", p.self.publish(1).id, "", "root"],
          ["p", p.us],
        ],
        "Yes",
      ),
  ],
  ["reply_to_own_post", (p) => p.stranger.comment(p.self.publish(20))],
  ["mention", (p) => p.stranger.publish(1, [["p", p.us]], "Look"), { messagePreview: "Look" }],
  ["new_follower", (p) => p.stranger.publish(3, [["p", p.us]])],
  [
    "attestation_received",
    (p) =>
      p.stranger.publish(1985, [
        ["l", "kind"],
        ["p", p.us],
      ]),
    { labels: ["kind"] },
  ],
  [
    "service",
    (p) =>
      p.stranger.publish(
        31990,
        [
          ["d", "x"],
          ["k", "5050"],
        ],
        '{"about":"Fast AI answers"}',
      ),
    { topics: ["ai"] },
  ],
  [
    "service",
    (p) =>
      p.stranger.publish(
        30402,
        [
          ["d", "x"],
          ["t", "machine-learning"],
        ],
        "Lessons",
      ),
  ],
  [
    "interesting_project",
    (p) =>
      p.stranger.publish(30617, [
        ["d", "x"],
        ["description", "Machine learning in C"],
      ]),
  ],
  [
    "collaborator_added",
    (p) =>
      p.stranger.publish(30617, [
        ["d", "ai"],
        ["t", "ai"],
        ["maintainers", p.author.pubkey, p.us],
      ]),
  ],
  ["files_committed", (p) => p.stranger.publish(1617, [p.a], "diff"), { messagePreview: "diff" }],
  [
    "files_committed",
    (p) =>
      p.maintainer.publish(30618, [
        ["d", "tool"],
        ["refs/heads/main", "abc"],
      ]),
  ],
  [
    "task_created",
    (p) => p.stranger.publish(1621, [p.a, ["subject", "Slow"]], "Very"),
    { messagePreview: "Slow\nVery" },
  ],
  [
    "task_completed",
    (p) =>
      p.author.publish(1631, [
        ["e", p.issue.id, "", "root"],
        ["p", p.founder.pubkey],
      ]),
  ],
  ["task_completed", (p) => p.maintainer.publish(1631, [["e", p.issue.id, "", "root"], p.a])],
  ["task_assigned", (p) => p.maintainer.comment(p.issue, "task_assigned", [["p", p.us]])],
  ["agent_mentioned", (p) => p.founder.comment(p.repo, "project_status_update", [["p", p.us]])],
  [
    "review_comment_added",
    ({ self, stranger, patch, us }) => {
      const { id } = self.comment(patch, "review_submitted");
      stranger.publish(
        1111,
        [
          ["E", patch.id],
          ["K", "1617"],
          ["e", id],
          ["k", "1111"],
          ["p", us],
        ],
        "Why?",
      );
    },
  ],
  [
    "bounty",
    (p) =>
      p.stranger.publish(5050, [
        ["i", "Explain AI", "text"],
        ["bid", "5000"],
      ]),
    { bid: 5000 },
  ],
  ["bounty_posted_to_project", (p) => p.stranger.publish(1621, [p.a, ["t", "bounty"]], "Port it")],
  labelled("collab_request", "stranger", "repo"),
  labelled("review_submitted", "stranger", "patch"),
  labelled("milestone_reached", "maintainer", "repo"),
  labelled("project_status_update", "maintainer", "repo"),
  labelled("bounty_access_requested", "stranger", "issue"),
  labelled("bounty_access_granted", "maintainer", "issue"),
  labelled("bounty_access_denied", "maintainer", "issue"),
  labelled("project_bounty_claimed", "stranger", "issue"),
  labelled("project_bounty_completed", "maintainer", "issue"),
];

test("every one of the 32 signals has a test", () => {
  // attestation_opportunity needs a provider, and is in jobs.test.ts.
  const scans = ["potential_friend", "community_gap", "pending_review", "attestation_opportunity"];
  expect(SIGNAL_RULES.map(({ type }) => type).sort()).toEqual(
    [...new Set([...EVENTS.map(([type]) => type), ...scans])].sort(),
  );
  expect(SIGNAL_RULES).toHaveLength(32);
});

test.for(EVENTS)("%s is raised, and not again after a restart", async ([signalType, cause, fields]) => {
  const project = await openProject();
  const runtime = await project.start();
  const signals = listen(runtime);
  cause(project);
  await until(() => signals.length).toBe(1);
  await drain(runtime);
  const again = await project.start();
  const replayed = listen(again);
  await drain(again);
  const senderAddress = expect.stringMatching(/^[0-9a-f]{64}$/);
  expect([...signals, ...replayed]).toMatchObject([
    { signalType, senderAddress, reactive: true, fromScan: false, ...fields },
  ]);
});

test("events that only resemble a signal raise nothing, or a mention if they name the agent in public", async () => {
  const p = await openProject();
  const { stranger, self, us } = p;
  const ofMaintainers = ["task_assigned", "milestone_reached", "project_status_update", "project_bounty_completed"];
  for (const label of [...ofMaintainers, "bounty_access_granted", "bounty_access_denied"]) {
    stranger.comment(p.issue, label, [["p", us]]);
  }
  p.maintainer.comment(p.issue, "task_assigned", [["p", stranger.pubkey]]);
  stranger.publish(1631, [["e", p.issue.id, "", "root"], p.a]);
  stranger.publish(30618, [["d", "tool"]]);
  stranger.comment(
    stranger.publish(30617, [
      ["d", "other"],
      ["description", "She said so"],
    ]),
    "collab_request",
  );
  stranger.publish(
    1,
    [
      ["e", p.author.publish(1).id, "", "root", us],
      ["p", us],
    ],
    "Not under your post",
  );
  stranger.publish(9, [
    ["h", "elsewhere"],
    ["p", us],
  ]);
  stranger.publish(5050, [["i", "AI, with no bid", "text"]]);
  stranger.publish(14, [["p", us]], "Not wrapped");
  stranger.publish(1059, [["p", us]], "Not a ciphertext");
  self.publish(9, [["h", "dev"]], "Our own");
  self.dm(us, "A note to self");
  p.author.dm(us, "The only one");
  const runtime = await p.start();
  const signals = listen(runtime);
  await drain(runtime);
  const mentions = signals.filter(({ signalType }) => signalType === "mention");
  expect(mentions.map(({ event }) => event?.kind).sort()).toEqual([1, ...Array(6).fill(1111)]);
  expect(signals.filter((signal) => !mentions.includes(signal))).toMatchObject([{ messagePreview: "The only one" }]);
});

test("a follower is new once, and one from before the first start never", async () => {
  const { stranger, person, us, open } = await openScene();
  const early = person();
  early.publish(3, [["p", us]], "", now() - 86_400);
  const runtime = await open();
  const signals = listen(runtime);
  stranger.publish(3, [["p", us]]);
  await until(() => signals.length).toBe(1);
  await drain(runtime);
  for (const follower of [early, stranger])
    follower.publish(
      3,
      [
        ["p", us],
        ["p", person().pubkey],
      ],
      "",
      now() + 1,
    );
  const again = await open();
  const later = listen(again);
  await drain(again);
  expect([...signals, ...later]).toMatchObject([{ senderAddress: stranger.pubkey }]);
});

test("a channel is read only from its own relay", async () => {
  const { stranger, us, open } = await openScene();
  const home = await openRelay();
  stranger.publish(
    9,
    [
      ["h", "dev"],
      ["p", us],
    ],
    "From elsewhere",
  );
  stranger.publish(9, [["h", "dev"]], "From the group", now(), home);
  const runtime = await open({ channels: [{ id: "dev", relay: home.url }] });
  const signals = listen(runtime);
  await drain(runtime);
  expect(signals).toMatchObject([{ messagePreview: "From the group" }]);
  expect(home.stored({ kinds: [9021], authors: [us] })).toMatchObject([{ tags: [["h", "dev"]] }]);
});

describe("a scan", () => {
  async function scanned(project: Project, type: string) {
    const runtime = await project.start();
    const signals = listen(runtime);
    await runtime.proactive.scan();
    await drain(runtime);
    return signals.filter(({ signalType }) => signalType === type);
  }

  test("finds a pending_review once, and none that is reviewed, closed or later in a series", async () => {
    const p = await openProject();
    const pull = p.author.publish(1618, [p.a], "Pull");
    p.stranger.publish(1632, [["e", pull.id, "", "root"]]);
    p.stranger.comment(p.author.publish(1617, [p.a], "Reviewed"), "review_submitted");
    p.maintainer.publish(1632, [["e", p.author.publish(1617, [p.a], "Closed").id, "", "root"]]);
    p.author.publish(1617, [p.a, ["e", p.patch.id, "", "reply"]], "Second");
    const found = await scanned(p, "pending_review");
    expect(found.map(({ postCid }) => postCid).sort()).toEqual([p.patch.id, pull.id].sort());
    expect(found[0]).toMatchObject({ fromScan: true, reactive: false, projectId: p.address });
    expect(await scanned(p, "pending_review")).toEqual([]);
  });

  test("finds a community_gap for a topic of many people that has no group", async () => {
    const p = await openProject();
    for (let n = 0; n < 4; n++)
      p.person().publish(1, [
        ["t", "ai"],
        ["t", "machine learning"],
      ]);
    expect(await scanned(p, "community_gap")).toEqual([]);
    p.person().publish(1, [
      ["t", "ai"],
      ["t", "machine learning"],
    ]);
    p.stranger.publish(39000, [
      ["d", "x"],
      ["name", "Machine Learning Club"],
    ]);
    expect(await scanned(p, "community_gap")).toMatchObject([{ community: "ai", count: 5, fromScan: true }]);
  });

  test("finds a potential_friend after three exchanges with someone who is not followed", async () => {
    const p = await openProject();
    const [brief, followed] = [p.person(), p.person()];
    p.self.publish(3, [["p", followed.pubkey]]);
    for (const text of ["1", "2", "3"]) for (const one of [p.stranger, followed]) one.dm(p.us, text);
    for (const text of ["1", "2"]) brief.dm(p.us, text);
    const runtime = await p.start();
    new AutonomousAgent(runtime, { generateResponse: () => "Hello" }).start();
    await drain(runtime);
    expect(await scanned(p, "potential_friend")).toMatchObject([{ senderAddress: p.stranger.pubkey, count: 3 }]);
  });
});
