import { npubEncode } from "nostr-tools/nip19";
import { expect, onTestFinished, test } from "vitest";
import { secretKeySigner } from "../../src/client/index.js";
import { now, openRelay, Person } from "../agent/rig.js";
import { announce, rate } from "../agent/social/rig.js";
import { Programs } from "../support/processes.js";
import { makeClient } from "./rig.js";

async function start() {
  const relay = await openRelay();
  const person = () => new Person(relay);
  const [user, friend] = [person(), person()];
  user.publish(3, [
    ["p", friend.pubkey],
    ["p", "not a key"],
  ]);
  return {
    relay,
    person,
    user,
    friend,
    client: makeClient({ relays: [relay.url], signer: secretKeySigner(user.secretKey) }),
  };
}

/** Five providers. The worst is the newest. */
async function market() {
  const scene = await start();
  const { person, friend } = scene;
  const ratings = { trusted: [4], popular: [0, 5, 5, 5], lucky: [0, 5], unknown: [0], shunned: [1, 5, 5, 5, 5] };
  for (const [index, [name, [byFriend, ...byStrangers]]] of Object.entries(ratings).entries()) {
    const provider = person();
    announce(provider, name, now() - 100 + 10 * index);
    if (byFriend) rate(friend, provider.pubkey, byFriend);
    for (const score of byStrangers) rate(person(), provider.pubkey, score);
  }
  return { ...scene, order: Object.keys(ratings) };
}

test("each author counts once, the subject not at all, and the followed apart from strangers", async () => {
  const { client, person, friend } = await start();
  const [provider, stranger] = [person(), person()];
  rate(provider, provider.pubkey, 5);
  rate(friend, provider.pubkey, 4, "Good", now() - 50);
  rate(stranger, provider.pubkey, 5, "At first", now() - 9);
  rate(stranger, provider.pubkey, 1, "In the end");
  rate(person(), provider.pubkey, 2, "Poor", now() - 5);
  for (const score of [0, 6, 4.5, "", "5,5", "five"]) rate(person(), provider.pubkey, score);
  expect(await client.reputation(npubEncode(provider.pubkey))).toMatchObject({
    followed: { count: 1, average: 4 },
    strangers: { count: 2, average: 1.5 },
    ratings: [{ comment: "Good", followed: true }, { comment: "In the end", followed: false }, { comment: "Poor" }],
  });
  const seen = await client.reputation(provider.pubkey, { viewer: person().pubkey });
  expect([seen.followed, seen.strangers.count]).toEqual([{ count: 0 }, 3]);
});

test("a flood of ratings does not hide a followed key's", async () => {
  const { client, person, friend } = await start();
  const [{ pubkey }, flooder] = [person(), person()];
  rate(friend, pubkey, 1, "", now() - 5000);
  for (let age = 0; age < 1001; age++) rate(flooder, pubkey, 5, "", now() - age);
  expect(await client.reputation(pubkey)).toMatchObject({ followed: { count: 1 }, strangers: { count: 1 } });
});

test("the client ranks listings and actions: by the followed, and then by strangers", async () => {
  const { client, order } = await market();
  expect((await client.rank(await client.discover())).map(({ name }) => name)).toEqual(order);
  expect((await client.rank(await client.actions()))[0]).toMatchObject({
    name: "trusted-action",
    reputation: { followed: { count: 1, average: 4 } },
  });
});

test("discover shows reputation, and ranks by it when asked", async () => {
  const { relay, user, order } = await market();
  const programs = new Programs();
  onTestFinished(() => programs.close());
  const discover = async (...args: string[]) =>
    (await programs.command(["discover", "--viewer", npubEncode(user.pubkey), ...args], { NOSTR_RELAYS: relay.url }))
      .stdout;
  const [shown, ranked] = await Promise.all([discover(), discover("--rank", "--json")]);
  expect(shown).toMatch(
    /^shunned.*\n.*\n.*\n {2}rated by keys you follow: 1\.0 of 5 \(1\); by strangers: 5\.0 of 5 \(4\)\n/,
  );
  expect(JSON.parse(ranked).map(({ name }: { name: string }) => name)).toEqual(order);
  relay.faults.refuseFilter = ({ kinds }) => (kinds?.includes(31990) ? undefined : "blocked: jobs only");
  expect(await discover()).toMatch(/^shunned(?!.*rated by)/s);
});
