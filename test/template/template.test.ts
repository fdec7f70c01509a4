import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { JobError, SetupError } from "../../src/base/errors.js";
import { isTags } from "../../src/nostr/event.js";
import { Template } from "../../src/template/template.js";
import { example, jobOf, meta, NOW, renderStrictly, roundTrip, withTags } from "./example.js";

const text = { type: "string" };
const texts = { type: "array", items: text };

describe("render", () => {
  test("renders the guide's example", () => {
    const input = Object.freeze({ queries: Object.freeze(['a "b"\n\0🎉', "<&/>"]) });
    expect(new Template(example).render(input, NOW)).toEqual({
      kind: 5003,
      created_at: 1_700_000_000,
      content: "",
      tags: [
        ["param", "run-on", "my-new-action"],
        ["param", "k", "0"],
        ["output", "application/json"],
        ["i", 'a "b"\n\0🎉', "text", "", "query"],
        ["i", "<&/>", "text", "", "query"],
        ["expiration", "1700003600"],
      ],
    });
  });

  test("puts any text in exactly, wherever its placeholder stands", () => {
    const tags = `["a", "{{in.x}}", "{{{in.x}}}", '{{& in.x}}', {{in.x}}, {{{in.x}}}, "8{{in.x}}1{{in.x}}"]`;
    const template = withTags(tags, { x: text });
    const pieces = fc.constantFrom('"', "\\", '"],["p","', "{{in.x}}", "8526370000011", "$&", "\0", "\ud800", "\u2028");
    const value = fc.array(fc.oneof(pieces, fc.string({ unit: "binary" }))).map((parts) => parts.join(""));
    fc.assert(
      fc.property(value, (x) => {
        expect(template.render({ x }, NOW).tags).toEqual([["a", x, x, x, x, x, `8${x}1${x}`]]);
      }),
      { seed: 1 },
    );
  });

  test("leaves alone template text that looks like a placeholder", () => {
    const template = withTags(`["a", "8526370000001", "{{in.x}}", 7, true]`, { x: text });
    expect(template.render({ x: "x" }, NOW).tags).toEqual([["a", "8526370000001", "x", "7", "true"]]);
  });

  test("leaves out the tag of an absent value", () => {
    const template = withTags(`["param", "a", {{in.a}}], ["t", "{{in.a}}"], ["i", "{{in.a}}", "text"]`, { a: text });
    expect(template.render({ a: undefined }, NOW).tags).toEqual([]);
  });

  test("finds no inherited member", () => {
    expect(withTags(`["a", "-{{in.constructor}}{{meta.toString}}"]`).render({}, NOW).tags).toEqual([["a", "-"]]);
  });

  test("refuses loops that multiply, and a value that is repeated past the size limit", () => {
    const loops = withTags(`${"{{#in.q}}".repeat(8)}${"{{/in.q}}".repeat(8)}`, { q: texts });
    expect(() => loops.render({ q: Array(50).fill("a") }, NOW)).toThrow("more than 2000000 steps");
    const repeats = withTags(`["a", "${"{{in.x}}".repeat(1000)}"]`, { x: text });
    expect(() => repeats.render({ x: "x".repeat(1e6) }, NOW)).toThrow("A request may have 20971520 characters");
  });
});

describe("announced", () => {
  test("is the guide's example as a strict reader can render it, from strings or from objects", () => {
    const { announced } = new Template(example);
    const input = { k: 2, outputType: "json", queries: ["one", "two"] };
    const event = new Template(example).render(input, NOW);
    expect(renderStrictly(announced, input)).toEqual(event);
    expect(renderStrictly(announced, { ...input, queries: input.queries.map((value) => ({ value })) })).toEqual(event);
    const again = new Template({ ...example, template: announced });
    expect(again.render(input, NOW)).toEqual(event);
    expect(roundTrip(again, { ...input, queries: ["", "b"] })).toEqual({ ...input, queries: ["", "b"] });
  });

  test.each([
    `["a", ",]"], {{#in.q}}["i", "{{.}}"],{{/in.q}}`,
    `{{#in.q}}["i", "{{.}}"],{{/in.q}} ["a", "b",], {{^in.q}}["none"],{{/in.q}} {{! the end }}`,
    `["param", "q", {{#in.q}}"{{.}}",{{/in.q}}]`,
    `['a', 'it\\'s "so"'], /* why */ ["u", "https://example.com"], // last\r\n`,
  ])("rewrites %s as strict JSON", (tags) => {
    const template = withTags(tags, { q: texts });
    for (const q of [[], ["a"], ["a", "b"]]) {
      expect(renderStrictly(template.announced, { q }).tags).toEqual(template.render({ q }, NOW).tags);
    }
  });

  test("drops a byte order mark and quotes bare keys", () => {
    const { announced } = new Template({ meta, sockets: {}, template: "\ufeff{kind: 5003,}" });
    expect(JSON.parse(announced)).toEqual({ kind: 5003 });
  });
});

describe("refusals", () => {
  const verify = (template) => () => new Template({ meta, template, sockets: { in: { a: text, q: texts } } }).verify();

  test.each([
    [`{"kind": {{meta.kind}`, "not valid mustache: Unclosed tag"],
    [`{"kind": 1 {{#in.a}} }`, 'Unclosed section "in.a"'],
    [`{"kind": 1,\n"tags": [["a" "{{in.a}}"]]}`, 'invalid character \'\\"\' in `"tags": [["a" "{{…}}"]]}`'],
    [`{"kind": 1, "tags": [{{#in.q}}["i", "{{.}}"]{{/in.q}}]}`, "Check the commas"],
    [`{"kind": 1, "tags": [{{#in.a}}["a"]{{/in.a}}, ["b"]]}`, "Check the commas"],
    ["", "invalid end of input"],
    ["[]", "must be one JSON object"],
    [`{"kind": {{meta.knd}} }`, '"kind" must be a whole number up to 65535, not ""'],
    [`{"kind": 1, "tags": {{in.q}} }`, '"tags" must be a list of lists'],
    [`{"kind": 1, "tags": [["a", {}]]}`, "each value of a tag must be text"],
    [
      `{"kind": 1, "content": "{{in.b}}"}`,
      "{{in.b}}, which is not declared. Declare it in sockets.in, or use one of: a, q",
    ],
    [`{"kind": 1 {{^in.a}}{{out.b}}{{/in.a}} }`, "Declare it in sockets.out"],
    [`{"kind": 1, "content": "{{sys.now}}"}`, "Use one of: timestamp_seconds, expiration_timestamp_seconds"],
    [`{"kind": 1, "content": "{{a}}"}`, "as in {{in.a}}"],
    [{ kind: 1 }, "A template must be text"],
    [" ".repeat(16_385), "may have 16384 characters; this one has 16385"],
    ["{{#in.a}}".repeat(17) + "{{/in.a}}".repeat(17), "may nest 16 levels"],
  ])("%#: names the mistake", (template, message) => {
    expect(verify(template)).toThrow(SetupError);
    expect(verify(template)).toThrow(message);
  });

  test("refuses at once a template that loops over its own meta at length", () => {
    const template = `{"kind": 1, "tags": [{{#meta.l}}{{#meta.l}}["i", "a"],{{/meta.l}}{{/meta.l}}]}`;
    expect(() => new Template({ template, sockets: {}, meta: { l: Array(200).fill(1) } })).toThrow("60000 steps");
  });

  test("verify gives a sample although no sample fits the sockets", () => {
    const template = withTags(`["param", "run-on", "x"], ["i", "{{in.id}}"]`, {
      id: { type: "string", pattern: "^[0-9]{64}$", required: true },
    });
    expect(template.verify()).toMatchObject({
      kind: 5003,
      tags: [
        ["param", "run-on", "x"],
        ["i", "sample"],
      ],
    });
  });

  test("no template, schema or input causes any other error", () => {
    const names = ["in.a", "in.a.b", "in.a.0", "in.__proto__", "in", ".", "value", "type", "b", "meta.kind", ""];
    const name = fc.constantFrom(...names);
    const cell = fc.oneof(
      name.map((n) => `"{{${n}}}"`),
      name.map((n) => `{{{${n}}}}`),
      fc.constantFrom('"a"', '""', "1"),
    );
    const tag = fc
      .tuple(fc.constantFrom('"i"', '"param","a"', '"output"'), fc.array(cell, { maxLength: 4 }))
      .map((cells) => `[${cells.flat()}],`);
    const section = fc.tuple(fc.constantFrom("#", "^"), name, tag).map(([s, n, t]) => `{{${s}${n}}}${t}{{/${n}}}`);
    const noise = fc.constantFrom("{{", "}}", '"', "]", "\\", "{{>p}}", "{{=< >=}}", "/*", "null,");
    const piece = fc.oneof({ arbitrary: fc.oneof(tag, section), weight: 12 }, noise);
    const keyword = fc.constantFrom(..."type enum default required $ref pattern items properties anyOf".split(" "));
    const { schema } = fc.letrec((tie) => ({
      schema: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom({}, text, texts, { type: "integer" }, { type: "object" }),
        tie("schema").map((items) => ({ type: "array", items })),
        tie("schema").map((b) => ({ type: "object", properties: { b } })),
        fc.dictionary(keyword, fc.oneof(fc.jsonValue({ maxDepth: 1 }), tie("schema")), { maxKeys: 2 }),
      ),
    }));
    let rendered = 0;
    const survives = (work) => {
      try {
        work();
      } catch (error) {
        if (!(error instanceof SetupError || error instanceof JobError)) throw error;
      }
    };
    const value = fc.anything({ withBigInt: true, maxDepth: 2 });
    fc.assert(
      fc.property(
        fc.array(piece, { maxLength: 3 }),
        schema,
        value,
        fc.json({ maxDepth: 1 }),
        (pieces, a, given, data) =>
          survives(() => {
            const template = withTags(pieces.join(""), { a });
            survives(() => template.verify());
            survives(() =>
              template.read(
                jobOf([
                  ["i", data],
                  ["i", ""],
                  ["param", "a", data, ""],
                  ["output", data],
                ]),
              ),
            );
            expect(isTags(template.render({ a: given }, NOW).tags)).toBe(true);
            rendered++;
          }),
      ),
      { seed: 2, numRuns: 1500 },
    );
    expect(rendered).toBeGreaterThan(100);
  });
});
