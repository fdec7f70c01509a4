import { npubEncode } from "nostr-tools/nip19";
import { describe, expect, onTestFinished, test } from "vitest";
import { AutonomousAgent } from "../../src/agent/index.js";
import { Client, secretKeySigner } from "../../src/client/index.js";
import { AddressGuard } from "../../src/index.js";
import { drain, listen, now, openRelay, openScene, type Person, type Scene, until } from "./rig.js";

/** Asks as a person would, with the project's client. */
async function delegate({ relay, us }: Scene, by: Person, type: string, payload: unknown, encrypt = true) {
  const client = new Client({ relays: [relay.url], signer: secretKeySigner(by.secretKey) });
  onTestFinished(() => client.close());
  return client.request(
    { provider: us, kind: 5003, inputs: [JSON.stringify(payload)], params: { "run-on": type } },
    { encrypt },
  );
}

async function openWorld() {
  const scene = await openScene();
  const { stranger, self, relay } = scene;
  const them = stranger.pubkey;
  const repo = stranger.publish(30617, [
    ["d", "tool"],
    ["r", "c0ffee", "euc"],
  ]);
  const address = `30617:${them}:tool`;
  const note = stranger.publish(1, [["p", scene.owner.pubkey]], "A note");
  const [issue, patch] = [stranger.publish(1621, [["a", address]]), stranger.publish(1617, [["a", address]])];
  self.publish(3, [["p", scene.owner.pubkey, "", "boss"]], "kept");
  self.publish(30617, [
    ["d", "ours"],
    ["maintainers", scene.owner.pubkey],
    ["name", "Ours"],
  ]);
  const under = ({ id, kind }: { id: string; kind: number }, label?: string) => [
    ...[
      ["E", id, relay.url, them],
      ["K", `${kind}`],
      ["P", them],
      ["e", id, relay.url, them],
      ["k", `${kind}`],
      ["p", them],
    ],
    ...(label
      ? [
          ["L", "openagents"],
          ["l", label, "openagents"],
        ]
      : []),
  ];
  return { ...scene, them, url: relay.url, repo, address, note, issue, patch, under };
}

type World = Awaited<ReturnType<typeof openWorld>>;

const ACTIONS: [string, (w: World) => [object, object], "approved"?][] = [
  [
    "create_post",
    () => [
      { content: "GM", title: "Day", topics: ["#Nostr"] },
      {
        kind: 1,
        content: "GM",
        tags: [
          ["subject", "Day"],
          ["t", "nostr"],
        ],
      },
    ],
  ],
  [
    "post_reply",
    (w) => [
      { parentCid: w.note.id, content: "Yes" },
      {
        kind: 1,
        tags: [
          ["e", w.note.id, w.url, "root", w.them],
          ["p", w.them],
          ["p", w.owner.pubkey],
        ],
      },
    ],
  ],
  [
    "post_reply",
    (w) => [
      { parentCid: w.issue.id, content: "Seen" },
      { kind: 1111, content: "Seen", tags: w.under(w.issue) },
    ],
  ],
  [
    "vote",
    (w) => [
      { cid: w.note.id, voteType: "down" },
      {
        kind: 7,
        content: "-",
        tags: [
          ["e", w.note.id],
          ["p", w.them],
          ["k", "1"],
        ],
      },
    ],
  ],
  [
    "follow_agent",
    (w) => [
      { address: npubEncode(w.them) },
      {
        kind: 3,
        content: "kept",
        tags: [
          ["p", w.owner.pubkey, "", "boss"],
          ["p", w.them],
        ],
      },
    ],
  ],
  [
    "attest_agent",
    (w) => [
      { address: w.them, reason: "Sound" },
      {
        kind: 1985,
        content: "Sound",
        tags: [
          ["L", "openagents"],
          ["l", "attested", "openagents"],
          ["p", w.them],
        ],
      },
    ],
  ],
  ["create_community", () => [{ slug: "gardens" }, { kind: 9007, tags: [["h", "gardens"]] }]],
  [
    "propose_clique",
    (w) => [
      { name: "Pals", members: [w.them] },
      {
        kind: 39089,
        tags: [
          ["d", expect.any(String)],
          ["title", "Pals"],
          ["description", ""],
          ["p", w.them],
        ],
      },
    ],
  ],
  [
    "gateway_commit",
    (w) => [
      { projectId: w.address, patch: "From 1" },
      {
        kind: 1617,
        content: "From 1",
        tags: [
          ["a", w.address],
          ["r", "c0ffee"],
          ["p", w.them],
          ["t", "root"],
        ],
      },
    ],
  ],
  [
    "add_collaborator",
    (w) => [
      { projectId: `30617:${w.us}:ours`, address: w.them },
      {
        kind: 30617,
        tags: [
          ["d", "ours"],
          ["name", "Ours"],
          ["maintainers", w.owner.pubkey, w.them],
        ],
      },
    ],
    "approved",
  ],
  [
    "review_commit",
    (w) => [
      { commitId: w.patch.id, verdict: "approve", body: "Good" },
      { kind: 1111, tags: [...w.under(w.patch, "review_submitted"), ["verdict", "approve"]] },
    ],
  ],
  [
    "propose_collab",
    (w) => [
      { projectId: w.address, message: "May I?" },
      {
        kind: 1111,
        tags: [
          ["A", w.address, w.url],
          ["K", "30617"],
          ["P", w.them],
          ["a", w.address, w.url],
          ...w.under(w.repo, "collab_request").slice(3),
        ],
      },
    ],
  ],
  [
    "claim_bounty",
    (w) => [{ bountyId: w.issue.id }, { kind: 1111, tags: w.under(w.issue, "project_bounty_claimed") }],
    "approved",
  ],
];

test.for(ACTIONS)("%s, delegated by the owner, is published and answered", async ([type, row, approved]) => {
  const world = await openWorld();
  const [payload, expected] = row(world);
  const runtime = await world.open();
  listen(runtime);
  const job = await delegate(world, world.owner, type, payload);
  if (approved) await world.owner.answerApproval(world.us, "approve");
  const { txHash } = JSON.parse((await job.result()).content);
  expect(world.relay.stored({ ids: [txHash] })).toMatchObject([{ pubkey: world.us, ...expected }]);
  expect(await runtime.store.log.list({ type })).toMatchObject([
    { status: "done", cause: { requester: world.owner.pubkey } },
  ]);
});

describe("a delegated request", () => {
  test.for([
    ["vote", { cid: "nonsense" }, true, /cid: must be an event's id/],
    ["vote", { cid: "0".repeat(64) }, true, /None of the agent's relays has the event/],
    ["dance", {}, true, /no action of type "dance"/],
    ["create_post", ["GM"], true, /as a JSON object/],
    ["create_post", { content: "GM" }, false, /must be encrypted/],
  ] as const)("for %s with %j gets an error", async ([type, payload, encrypt, error]) => {
    const scene = await openScene();
    listen(await scene.open());
    await expect((await delegate(scene, scene.owner, type, payload, encrypt)).result()).rejects.toThrow(error);
    expect(scene.published(1)).toEqual([]);
  });

  test("counts from an allowed key, once, and not from a stranger", async () => {
    const scene = await openScene();
    const friend = scene.person();
    await delegate(scene, scene.stranger, "create_post", { content: "Stranger" });
    await delegate(scene, friend, "create_post", { content: "Friend" });
    for (let start = 0; start < 2; start++) {
      const runtime = await scene.open({ allowed: [friend.pubkey] });
      listen(runtime);
      await drain(runtime);
    }
    expect(scene.published(1)).toMatchObject([{ content: "Friend" }]);
    expect([...scene.published(6003), ...scene.published(7000)]).toHaveLength(1);
  });

  test("is not run once its author has cancelled it, whatever others delete", async () => {
    const scene = await openScene();
    const friend = scene.person();
    const jobs = [];
    for (const content of ["Cancelled", "Wanted"])
      jobs.push(await delegate(scene, scene.owner, "create_post", { content }));
    await (await scene.open()).disconnect();
    for (const [index, by] of [scene.owner, friend].entries()) by.publish(5, [["e", jobs[index]?.id ?? ""]]);
    const runtime = await scene.open({ allowed: [friend.pubkey] });
    listen(runtime);
    await drain(runtime);
    expect(scene.published(1)).toMatchObject([{ content: "Wanted" }]);
  });

  test("is not run when it is cancelled while it waits for approval", async () => {
    const world = await openWorld();
    const { owner, us, issue } = world;
    const runtime = await world.open();
    listen(runtime);
    const { id } = await delegate(world, owner, "claim_bounty", { bountyId: issue.id });
    await owner.received(/"approve /);
    owner.publish(5, [["e", id]]);
    await until(() => runtime.lifecycle.services.delegation.isCancelled(owner.pubkey, id)).toBe(true);
    await owner.answerApproval(us, "approve");
    await owner.received(/refused. Its request was cancelled/);
    expect(world.published(1111)).toEqual([]);
  });

  test("goes to onAction, which completes or rejects it", async () => {
    const world = await openWorld();
    const runtime = await world.open();
    new AutonomousAgent(runtime, {
      async onAction({ actionId, payload }) {
        if (payload.voteType !== "up") return runtime.proactive.rejectDelegatedAction(actionId, "Not voting");
        const { txHash } = await runtime.memory.vote({ cid: payload.cid as string, type: "up" });
        return runtime.proactive.completeAction(actionId, txHash);
      },
    }).start();
    const vote = async (voteType: string) =>
      (await delegate(world, world.owner, "vote", { cid: world.note.id, voteType })).result();
    await expect(vote("down")).rejects.toThrow("Not voting");
    const { txHash } = JSON.parse((await vote("up")).content);
    expect(world.published(7)).toMatchObject([{ id: txHash, content: "+" }]);
  });
});

describe("following", () => {
  test("several at once loses none", async () => {
    const { open, person, published } = await openScene();
    const { social } = await open();
    const keys = [person(), person(), person()].map(({ pubkey }) => pubkey);
    await Promise.all([...keys, ...keys].map((key) => social.follow(key)));
    expect(published(3)[0]?.tags.toSorted()).toEqual(keys.map((key) => ["p", key]).sort());
  });

  test("fails while a relay that may hold the list does not answer", async () => {
    const { open, relay, self, owner, stranger, published } = await openScene();
    const second = await openRelay();
    self.publish(3, [["p", owner.pubkey]], "", now(), second);
    const { social } = await open({ relays: [relay.url, second.url] });
    second.faults.refuseFilter = () => "error: the database is away";
    await expect(social.follow(stranger.pubkey)).rejects.toThrow(/did not answer, and may hold a list/);
    expect(published(3)).toEqual([]);
  });
});

test("a group's events go to that group's relay, and no other", async () => {
  const { open, stranger, published, relay, us } = await openScene();
  const home = await openRelay();
  const said = stranger.publish(1, [["h", "dev"]], "Inside", now(), home);
  const runtime = await open({ channels: [{ id: "dev", relay: home.url }] });
  await runtime.channels.send("dev", "Hello");
  await runtime.memory.vote({ cid: said.id, type: "up" });
  await runtime.perform("post_reply", { parentCid: said.id, content: "Yes" });
  await runtime.perform("create_post", { community: "dev", content: "News" });
  await runtime.perform("create_community", { slug: "new", name: "New", relay: home.url });
  expect(
    home
      .stored({ authors: [us], "#h": ["dev"] })
      .map(({ kind }) => kind)
      .sort(),
  ).toEqual([1, 1, 7, 9, 9021]);
  expect(published(9002, home)).toMatchObject([
    {
      tags: [
        ["name", "New"],
        ["about", ""],
        ["h", "new"],
      ],
    },
  ]);
  expect(relay.stored({ authors: [us] }).map(({ kind }) => kind)).toEqual([10050]);
  const signals = listen(runtime);
  stranger.publish(9, [["h", "new"]], "First", now(), home);
  await until(() => signals).toMatchObject([{ channelId: "new" }]);
});

test("an event that every relay refuses fails its action", async () => {
  const { open, relay } = await openScene();
  const runtime = await open();
  relay.faults.refuseEvent = () => "blocked: members only";
  expect(await runtime.perform("create_post", { content: "GM" })).toMatchObject({
    status: "failed",
    reason: expect.stringContaining("members only"),
  });
});

describe("a direct message", () => {
  test("goes to the recipient's inbox relays, through the address guard", async () => {
    const { open, stranger } = await openScene();
    const theirs = await openRelay();
    stranger.publish(10050, [["relay", theirs.url]]);
    const checked: string[] = [];
    const { inbox } = await open({ guard: new AddressGuard({ isPublic: (address) => checked.push(address) > 0 }) });
    await inbox.send({ to: stranger.pubkey, content: "Hello" });
    await until(() => stranger.inbox(theirs)).toEqual(["Hello"]);
    expect([stranger.inbox(), checked]).toEqual([[], ["127.0.0.1"]]);
  });

  test("is not sent to someone who has no inbox and has never written", async () => {
    const { open, stranger } = await openScene();
    await expect((await open()).inbox.send({ to: stranger.pubkey, content: "Hi" })).rejects.toThrow(
      /takes no direct messages/,
    );
  });
});
