import { readFileSync } from "node:fs";
import Mustache from "mustache";
import { Template } from "../../src/template/template.js";

export const NOW = 1_700_000_000_500;
export const meta = { kind: 5003 };

/** The example of OpenAgents' guide to writing a node. */
export const example = {
  meta,
  template: readFileSync(new URL("../../templates/my-new-action.mustache", import.meta.url), "utf8"),
  sockets: {
    in: {
      k: { title: "MyNumber", description: "This is a number", type: "integer", default: 0 },
      queries: { title: "MyArray", type: "array", items: { type: "string" } },
      outputType: { title: "Output Type", type: "string", default: "application/json" },
    },
    out: { output: { title: "Output", type: "string", description: "The output content" } },
  },
};

export function withTags(tags: string, sockets = {}) {
  return new Template({ meta, template: `{"kind": {{meta.kind}}, "tags": [${tags}]}`, sockets: { in: sockets } });
}

export function jobOf(tags: string[][]) {
  const named = (name: string) => tags.filter(([first]) => first === name);
  return {
    input: named("i").map(([, data = "", type = "text", , marker = ""]) => ({ data, type, marker })),
    param: named("param").map(([, key = "", ...value]) => ({ key, value })),
    outputFormat: named("output")[0]?.[1] ?? "",
  };
}

export function roundTrip(template: Template, input: Record<string, unknown>) {
  return template.read(jobOf(template.render(input, NOW).tags));
}

export function renderStrictly(template: string, input: object) {
  const sys = { timestamp_seconds: 1_700_000_000, expiration_timestamp_seconds: 1_700_003_600 };
  return JSON.parse(Mustache.render(template, { in: input, meta, sys }));
}
