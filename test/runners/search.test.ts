import fc from "fast-check";
import { expect, test } from "vitest";
import { SearchRunner } from "../../runners/index.js";
import { passagesOf } from "../../runners/search/passages.js";
import { MockModel } from "../support/mock-model.js";
import { serve } from "./rig.js";

const TEXTS = ["What is the cat up to? It is the cat.", "Zebras graze.", "What is the time?", "東京は日本の首都です"];
const tagsFor = (query: string, texts = TEXTS) => [
  ["i", query, "text", "", "query"],
  ...texts.map((text) => ["i", text]),
];

test("ranks by BM25, in any script, and gives no passage that has none of the words", async () => {
  const { customer } = await serve([new SearchRunner()]);
  const ask = async (tags: string[][]) => (await customer.ask(customer.request("search", tags))).content;
  expect(JSON.parse(await ask([...tagsFor("the ZEBRAS"), ["param", "k", "1"]]))).toEqual([
    { text: "Zebras graze.", source: 1, score: expect.any(Number) },
  ]);
  expect(await ask([...tagsFor("首都"), ["output", "text/plain"]])).toBe(TEXTS[3]);
  expect(await ask(tagsFor("giraffes"))).toBe("[]");
  expect(await ask(tagsFor("cat", []))).toContain('"texts"');
  expect(await ask(tagsFor(" "))).toContain('"query" is empty');
});

test("ranks by embeddings when a model is set, for requests addressed to it and under the cap", async () => {
  const model = await MockModel.start();
  model.embed = (text) => (/stripes|Zebras/.test(text) ? [1, 0] : [1, 9]);
  const env = { MODEL_URL: model.url, MODEL_EMBEDDING_NAME: "embed", MODEL_JOBS_PER_DAY: "1" };
  const { customer, toUs } = await serve([new SearchRunner()], env);
  const ask = async (tags: string[][]) => (await customer.ask(customer.request("search", [toUs, ...tags]))).content;

  const open = await customer.publish(customer.request("search", tagsFor("cat")));
  expect(await ask(tagsFor("stripes", ["a".repeat(257_000)]))).toContain("257 passages");
  expect(JSON.parse(await ask(tagsFor("stripes")))[0]).toEqual({ text: "Zebras graze.", source: 1, score: 1 });
  expect(await ask(tagsFor("stripes"))).toContain("daily cap");
  expect(model.requests).toMatchObject([{ model: "embed", input: ["stripes", ...TEXTS] }]);
  expect(customer.answers(open)).toEqual([]);
});

test("a heading stays with its paragraph, whatever the line ends", () => {
  const body = "Words and words. ".repeat(15).trim();
  const text = `# One\r\n\r\n${body}\r\n\r\n# Two\r\n\r\n${body}`;
  expect(passagesOf(text)).toEqual([`# One\n\n${body}`, `# Two\n\n${body}`]);
});

test("passages are short and whole, and lose nothing but space", () => {
  const piece = fc.tuple(fc.constantFrom("word ", "x", "😀", ". ", "\n", "\n\n", "。"), fc.nat(700));
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const text = pieces.map(([one, count]) => one.repeat(count)).join("");
      const passages = passagesOf(text);
      expect(passages.filter((one) => one.length > 1000 || !one.isWellFormed())).toEqual([]);
      expect(passages.join("").replace(/\s/g, "")).toBe(text.replace(/\s/g, ""));
    }),
    { seed: 1 },
  );
});
