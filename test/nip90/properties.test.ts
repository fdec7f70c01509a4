import fc from "fast-check";
import { expect, test } from "vitest";
import { LIMITS } from "../../src/base/limits.js";
import { announcementEvent } from "../../src/nip90/announcement.js";
import { cancelledIds } from "../../src/nip90/cancellation.js";
import { checkRequest } from "../../src/nip90/check-request.js";
import { JobMatcher } from "../../src/nip90/filter.js";
import { feedbackEvent, resultEvent } from "../../src/nip90/reply-events.js";
import { mayAnswer, parseRequest } from "../../src/nip90/request.js";
import { isHex32, isTags, type NostrEvent, toEvent } from "../../src/nostr/event.js";
import { Identity } from "../../src/nostr/identity.js";

const SEEDED = { seed: 1, numRuns: 500 };
const NOW = Date.UTC(2030, 0, 1);
const provider = new Identity(new Uint8Array(32).fill(1));
const customer = new Identity(new Uint8Array(32).fill(2));

const value = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.constantFrom("", "event", "job", "main", "run-on", "__proto__", "-1", "1e999", "0.5", "NaN", "\0", "\ud800"),
  fc.constantFrom('"],["p","x', '\\"]]', "a".repeat(64), "é".repeat(600), "x".repeat(70_000), provider.pubkey),
);
const name = fc.constantFrom("i", "param", "p", "e", "k", "bid", "relays", "output", "about", "expiration", "userid");
const tag = fc.tuple(name, fc.array(value, { maxLength: 5 })).map(([first, rest]) => [first, ...rest]);
const tags = fc.array(fc.oneof({ arbitrary: tag, weight: 9 }, fc.array(value, { maxLength: 2 })));
const plain = fc.record<NostrEvent>({
  id: fc.constant("1".repeat(64)),
  // The second is no point of the curve.
  pubkey: fc.constantFrom(customer.pubkey, "f".repeat(64)),
  sig: fc.constant("0".repeat(128)),
  kind: fc.integer({ min: 5000, max: 5999 }),
  created_at: fc.maxSafeInteger(),
  tags,
  content: value,
});
const ciphertext = fc
  .tuple(fc.oneof(tags, fc.jsonValue()), fc.constantFrom("nip04" as const, "nip44" as const))
  .map(([hidden, scheme]) => customer.encrypt(provider.pubkey, JSON.stringify(hidden), scheme));
const encrypted = fc
  .tuple(
    plain,
    fc.oneof(
      ciphertext,
      value,
      fc.base64String().map((body) => `${body}?iv=${"A".repeat(22)}==`),
    ),
  )
  .map(([event, content]) => ({ ...event, content, tags: [...event.tags, ["encrypted"]] }));
const event = fc.oneof(plain, encrypted);

const answererOf = (event: NostrEvent) => ({
  request: parseRequest(event, provider, NOW),
  now: NOW,
  encrypt: () => "sealed",
});
const namesOf = ({ tags }: { tags: string[][] }) => tags.map(([name]) => name);

test("any JSON in place of an event, or of one of its fields, is an event of the right shape or none", () => {
  const field = fc.constantFrom("id", "pubkey", "sig", "kind", "created_at", "tags", "content", "extra");
  const damaged = fc.tuple(plain, field, fc.jsonValue()).map(([event, field, json]) => ({ ...event, [field]: json }));
  const property = fc.property(fc.oneof(fc.jsonValue(), damaged), (json) => {
    const event = toEvent(json);
    if (!event) return;
    expect(Object.keys(event)).toHaveLength(7);
    expect(parseRequest(event, provider, NOW).job.id).toMatch(/^[0-9a-f]{64}$/);
  });
  fc.assert(property, SEEDED);
});

test("any event reads as a job whose fields have their types, and can be checked", () => {
  const matcher = new JobMatcher({ filterByRunOn: "a+", filterByDescription: "^.*$" });
  const property = fc.property(event, (event) => {
    const request = parseRequest(event, provider, NOW);
    const { job } = request;
    const texts = [job.runOn, job.description, job.outputFormat, ...job.relays];
    const rows = [
      texts,
      ...job.input.map((i) => [i.data, i.type, i.marker]),
      ...job.param.map((p) => [p.key, ...p.value]),
    ];
    expect(isTags(rows)).toBe(true);
    for (const count of [job.expiration, job.bid?.amount ?? 0])
      expect(Number.isSafeInteger(count) && count >= 0).toBe(true);
    expect(job.expiration).toBeLessThanOrEqual(NOW);
    if (!checkRequest(request, LIMITS))
      expect(job.input.every(({ ref }) => ref === undefined || isHex32(ref))).toBe(true);
    expect(cancelledIds(event).every(isHex32)).toBe(true);
    for (const verdict of [mayAnswer(event, provider.pubkey), matcher.servesKind(job), matcher.servesDetails(job)]) {
      expect(verdict).toBeTypeOf("boolean");
    }
  });
  fc.assert(property, SEEDED);
});

test("no value in a request or in a runner's text adds a tag to an answer, or makes strfry refuse it", () => {
  const status = fc.constantFrom("processing" as const, "error" as const);
  const property = fc.property(event, value, status, (event, text, status) => {
    const answerer = answererOf(event);
    const feedback = feedbackEvent(answerer, { status, text });
    for (const answer of [resultEvent(answerer, text.slice(0, 1000)), feedback]) {
      const sent = JSON.stringify(provider.sign(answer));
      const { tags } = JSON.parse(sent) as NostrEvent;
      const own = tags.filter(([name]) => !["i", "request", "userid", "encrypted"].includes(`${name}`));
      expect(namesOf({ tags: own })).toEqual([...(answer === feedback ? ["status"] : []), "e", "p", "expiration"]);
      expect(own.slice(-3, -1)).toEqual([
        ["e", event.id],
        ["p", event.pubkey],
      ]);
      for (const echo of tags.filter(([name]) => name === "i")) {
        expect(event.tags).toContainEqual(echo);
        expect(Buffer.byteLength(`${echo[1]}`)).toBeLessThanOrEqual(1024);
      }
      expect(Buffer.byteLength(sent)).toBeLessThanOrEqual(65_536);
    }
  });
  fc.assert(property, { ...SEEDED, numRuns: 300 });
});

test("an answer to an encrypted request is the same in clear, whatever the secrets are", () => {
  const status = fc.constantFrom("processing" as const, "partial" as const, "error" as const);
  const sealed = (hidden: string[][]) =>
    answererOf({
      ...customer.sign({ kind: 5003, created_at: 0, tags: [["encrypted"]], content: "" }),
      sig: "",
      content: customer.encrypt(provider.pubkey, JSON.stringify(hidden), "nip44"),
    });
  const blank = sealed([]);
  const withoutEcho = <T extends { tags: string[][] }>(answer: T) => ({
    ...answer,
    tags: answer.tags.filter(([name]) => name !== "request"),
  });
  const property = fc.property(tags, value, status, (hidden, text, status) => {
    const answerer = sealed(hidden);
    expect(feedbackEvent(answerer, { status, text })).toEqual(feedbackEvent(blank, { status }));
    expect(withoutEcho(resultEvent(answerer, text))).toEqual(withoutEcho(resultEvent(blank, "")));
  });
  fc.assert(property, { ...SEEDED, numRuns: 100 });
});

test("no profile or meta adds a tag to an announcement", () => {
  const property = fc.property(value, fc.oneof(value, fc.integer({ min: 4990, max: 5010 })), (text, kind) => {
    const profile = { name: text, description: text, picture: text };
    const announcement = announcementEvent("node", profile, [{ template: text, sockets: {}, meta: { kind } }], NOW);
    expect(namesOf(announcement)).toEqual(
      Number(kind) >= 5000 && Number(kind) < 6000 ? ["d", "k", "expiration"] : ["d", "expiration"],
    );
    expect(JSON.parse(announcement.content)).toMatchObject(profile);
  });
  fc.assert(property, SEEDED);
});
