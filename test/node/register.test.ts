import { expect, test } from "vitest";
import { defineRunner, NodeConfig, SetupError } from "../../src/index.js";
import { makeNode } from "../support/rig.js";
import { example } from "../template/example.js";
import { probe } from "./probe.js";

function template(tags: string, kind = "5003") {
  return `{"kind": ${kind}, "tags": [["param", "run-on", "probe"], ${tags}]}`;
}

test("the example of OpenAgents' guide is accepted as it stands", () => {
  const meta = {
    kind: 5003,
    name: "My Action",
    description: "This is a new action",
    tos: "https://example.com/tos",
    privacy: "https://example.com/privacy",
    picture: "https://example.com/icon.png",
    tags: ["tag1", "tag2"],
    website: "https://example.com",
    author: "John Doe",
  };
  const filter = { filterByKind: "5003", filterByRunOn: "my-new-action" };
  const runner = probe({}, { ...example, meta, filter });
  makeNode(runner);
  expect(runner.getMeta()).toEqual(meta);
  expect(runner.getFilter()).toEqual(filter);
  expect(runner.getTemplate()).toBe(example.template);
  expect(runner.getSockets()).toEqual(example.sockets);
});

test.each([
  [{ name: " Word  Count " }, {}, { filterByKind: "5003", filterByRunOn: "word-count" }],
  [{ name: "C++ (fast)" }, {}, { filterByKind: "5003", filterByRunOn: String.raw`c\+\+-\(fast\)` }],
  [{ name: "Any" }, { filterByRunOn: "acme/v1.2" }, { filterByKind: "5003", filterByRunOn: "acme/v1.2" }],
  [{ name: "Translate", kind: 5002 }, {}, { filterByKind: "5002", filterByRunOn: "translate|generic" }],
])("the runner %j with the filter %j gets the filter %j", (meta, filter, completed) => {
  expect(probe({}, { meta, filter }).getFilter()).toEqual(completed);
});

test.each([
  ["no name", { meta: {} }, /needs a name/],
  ["a kind that is no request", { meta: { name: "Probe", kind: 6003 } }, /meta\.kind.*5000 to 5999, not 6003/],
  ["a kind in quotes", { meta: { name: "Probe", kind: "5003" } }, /meta\.kind must be a number/],
  ["a timeout of 0", { timeout: 0 }, /timeout must be a whole number from 1/],
  ["half a retry", { retries: 0.5 }, /retries must be a whole number/],
  ["a broken pattern", { filter: { filterByRunOn: "probe(" } }, /filterByRunOn: \/probe\(\/ is not a usable/],
  ["look-around", { filter: { filterByRunOn: "(?!x)probe" } }, /look-around/],
  ["a RegExp object", { filter: { filterByRunOn: /probe/ } }, /filterByRunOn.*in quotes/],
  ["a misspelt filter", { filter: { filterByRunon: "probe" } }, /filterByRunon is not a filter. Use .*filterByRunOn/],
  ["one bid in place of a list", { filter: { filterByBids: { amount: 1 } } }, /filterByBids must be a list/],
  ["a bid with no currency", { filter: { filterByBids: [{ amount: 1 }] } }, /filterByBids must be a list/],
  ["a broken schema", { sockets: { in: { size: { type: "int" } } } }, /size/],
  ["an unclosed section", { template: template("{{#in.a}}") }, /in\.a/],
  ["a template that is no event", { template: "hello" }, /template/],
  ["a template that is no text", { template: { kind: 5003, tags: [] } }, /template must be a text/],
  ["an undeclared socket", { template: template('["i", "{{in.txet}}"]') }, /in\.txet.*Declare it in sockets\.in/],
  ["no run-on", { template: '{"kind": 5003, "tags": []}' }, /needs the tag \["param", "run-on", "probe"\]/],
  ["another run-on", { template: template(""), filter: { filterByRunOn: "prob" } }, /"probe".*"prob".*Make them agree/],
  ["another kind", { template: template("", "5050") }, /kind 5050.*filterByKind "5003"/],
  ["meta that is not JSON", { meta: { name: "Probe", price: 1n } }, /meta must be JSON/],
])("a runner with %s is refused, with the way to fix it", (_, options, message) => {
  const register = () => makeNode(probe({}, options as never));
  expect(register).toThrow(SetupError);
  expect(register).toThrow(message);
});

test("the refusal names the runner", () => {
  expect(() => makeNode(probe({}, { timeout: -1 }))).toThrow(/^Runner "Probe": /);
});

test("two runners of a node cannot share a name", () => {
  expect(() => makeNode(probe(), probe())).toThrow(/"Probe" already/);
});

test("defineRunner refuses a definition with no run, or with no room for a job", () => {
  expect(() => defineRunner({ name: "Idle" } as never)).toThrow(/"Idle" needs a run function/);
  expect(() => defineRunner({ name: "Idle", concurrency: 0, run() {} })).toThrow(/from 1 to 10000 jobs at once, not 0/);
});

test("defineRunner keeps a description that is given in meta", () => {
  const runner = defineRunner({ name: "A", meta: { description: "B", tags: ["tool"] }, concurrency: 5, run() {} });
  expect(runner.getMeta()).toEqual({ kind: 5003, name: "A", description: "B", tags: ["tool"] });
  expect(runner.getConcurrency()).toBe(5);
});

test.each(["name", "description", "version"])("a node needs meta.%s", (field) => {
  const meta = { name: "A", description: "B", version: "1", [field]: undefined };
  expect(() => new NodeConfig({ meta } as never)).toThrow(`meta.${field}`);
});
