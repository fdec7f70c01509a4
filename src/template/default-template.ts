import { escapeName } from "./expand.js";
import { hasFile } from "./file-socket.js";
import { isOnly, type Schema, schemaAt, schemaOf } from "./schema.js";
import type { Sockets } from "./sockets.js";

/**
 * Builds the template for a runner that has none. The texts to work on become `i` tags, and the other sockets become
 * params.
 */
export function defaultTemplate(sockets: Sockets, runOn: string | undefined): string {
  const all = Object.entries(schemaOf(sockets, "in").properties ?? {});
  const texts = all.filter(([, schema]) => isText(schema) || isTextList(schema));
  // A text with a default is taken to be a setting, such as a language, unless all texts have one.
  const undefaulted = texts.filter(([, schema]) => schema.default === undefined);
  const inputs = new Set((undefaulted.length > 0 ? undefaulted : texts.slice(0, 1)).map(([name]) => name));

  const tags = all.map(([name, schema]) => {
    const socket = `in.${escapeName(name)}`;
    const input = (value: string): string =>
      `["i", "{{${value}}}", "${hasFile(schema) ? "url" : "text"}", "", ${quote(name)}],`;
    const param = `["param", ${quote(name === "run-on" ? "in.run-on" : name)}, "{{${socket}}}"],`;
    if (!inputs.has(name)) return param;
    if (isText(schema)) return input(socket);
    // An empty list writes no `i` tag, so a param is written instead to distinguish it from an absent list.
    return `{{#${socket}}}${input(".")}{{/${socket}}}{{^${socket}}}${param}{{/${socket}}}`;
  });
  if (runOn !== undefined) tags.unshift(`["param", "run-on", ${quote(runOn)}],`);
  return `{
  "kind": {{meta.kind}},
  "created_at": {{sys.timestamp_seconds}},
  "tags": [
    ${[...tags, `["expiration", "{{sys.expiration_timestamp_seconds}}"]`].join("\n    ")}
  ],
  "content": ""
}`;
}

/** Returns the template with a `run-on` param as its first tag. */
export function withRunOn(template: string, runOn: string): string {
  return template.replace(/\btags["']?\s*:\s*\[/, (start) => `${start}\n    ["param", "run-on", ${quote(runOn)}],`);
}

function isText(schema: Schema): boolean {
  return isOnly("string", schema) && !schema.enum && schema.const === undefined;
}

function isTextList(schema: Schema): boolean {
  return isOnly("array", schema) && isText(schemaAt(schema, 0));
}

/** Returns a JSON string with its braces escaped, so that mustache finds no tag in it. */
function quote(text: string): string {
  return JSON.stringify(text).replaceAll("{", "\\u007b");
}
