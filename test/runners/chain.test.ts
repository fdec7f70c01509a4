import { expect, test } from "vitest";
import { DocumentRetrievalRunner, SearchRunner, TextGenerationRunner } from "../../runners/index.js";
import { testPrograms } from "../e2e/stack.js";
import { MockModel } from "../support/mock-model.js";
import { pdfOf, serve, startSite } from "./rig.js";

test("document-retrieval, search and text-generation make a chain by job inputs", async () => {
  const filler = (subject: string) => `<p>${`This paragraph is all about ${subject}. `.repeat(8)}</p>`;
  const site = await startSite({
    "/bees": [`<title>Bees</title><nav>Lighthouse menu</nav>${filler("bees")}${filler("honey")}`],
    "/tides": [`<title>Tides</title>${filler("tides")}`, { "content-type": "text/html" }],
    "/report.pdf": [pdfOf("The lighthouse was built in 1887."), { "content-type": "application/pdf" }],
  });
  const model = await MockModel.start(({ messages }) => `In ${/\d{4}/.exec(messages.at(-1)?.content ?? "")}.`);
  const runners = [new DocumentRetrievalRunner(), new SearchRunner(), new TextGenerationRunner()];
  const { customer, toUs } = await serve(runners, model.env);

  const question = "When was the lighthouse built?";
  const retrieval = customer.request("document-retrieval", ["/bees", "/tides", "/report.pdf"].map(site.input));
  const search = customer.request("search", [
    ["i", question, "text", "", "query"],
    ["i", retrieval.id, "job"],
    ["output", "text/plain"],
  ]);
  const generation = customer.sign(5050, [toUs, ["i", question, "prompt"], ["i", search.id, "job"]]);
  for (const request of [retrieval, search, generation]) await customer.publish(request);

  expect(await customer.outcome(generation)).toMatchObject({ kind: 6050, content: "In 1887." });
  expect((await customer.outcome(retrieval)).content).toMatch(/^# Bees.*honey.*# Tides.*1887\.$/s);
  expect(JSON.parse(model.requests[0]?.messages.at(-1)?.content ?? "")).toEqual({
    request: question,
    context: ["The lighthouse was built in 1887."],
  });
});

test("importing the runners loads no parser and no model library", async () => {
  const program = testPrograms().spawn("test/e2e/list-imports.js", ["openagents-node/runners"]);
  expect(await program.exited, program.lines.join("\n")).toEqual({ code: 0, signal: null });
  const heavy = /node_modules\/(ai|@ai-sdk|zod|unpdf|@mixmark-io|turndown|@mozilla|minisearch|@exodus)\//;
  expect(program.stdout).toContainEqual(expect.stringContaining("runners/search/runner.js"));
  expect(program.stdout.filter((file) => heavy.test(file))).toEqual([]);
});
