import { isOnly, type Schema, schemaAt } from "./schema.js";

const TAG = String.raw`\{\{\{[^{}]*\}\}\}|\{\{[^{}]*\}\}`;
const quoted = (quote: string): string => String.raw`${quote}(?:\\.|[^\\${quote}])*${quote}?`;
const COMMENT = String.raw`//[^\n]*|/\*.*?(?:\*/|$)`;
const TOKEN = new RegExp([TAG, quoted('"'), quoted("'"), COMMENT, String.raw`\s+|[\w$.+-]+|.`].join("|"), "gs");

/** An open list or object. */
interface Container {
  /** How many sections were open at its start. */
  readonly depth: number;
  /** The commas and the starts of items since its last item outside any section. Undefined before the first. */
  tail?: { readonly commas: number[]; readonly items: number[] };
  expectsItem: boolean;
}

/** Rewrites a template so that plain mustache renders it to strict JSON. The caller checks that it means the same. */
export function toStrictJson(template: string, input: Schema): string {
  const source = template.trim().match(TOKEN) ?? [];
  const tokens: string[] = [...source];
  const sections: string[] = [];
  const containers: Container[] = [];
  for (const [at, token] of source.entries()) {
    const container = containers.at(-1);
    if (/^\/[/*]/.test(token)) tokens[at] = "";
    else if (/^\{\{\s*[#^]/.test(token)) sections.push(token.replace(/[\s{}]/g, ""));
    else if (/^\{\{\s*\//.test(token)) sections.pop();
    else if (token === "]" || token === "}") {
      // After the last item that is always there, each item brings its own comma, so that none is left over.
      const tail = containers.pop()?.tail;
      for (const comma of tail?.commas ?? []) tokens[comma] = "";
      for (const item of tail?.items ?? []) tokens[item] = `,${tokens[item]}`;
    } else if (token === "," && container) {
      container.tail?.commas.push(at);
      container.expectsItem = true;
    } else if (!/^(\s|\{\{\s*!)/.test(token)) {
      if (container?.expectsItem) {
        if (sections.length === container.depth) container.tail = { commas: [], items: [] };
        else container.tail?.items.push(at);
        container.expectsItem = false;
      }
      if (token === "[" || token === "{") containers.push({ depth: sections.length, expectsItem: true });
      const isBareKey = /^[\w$]+$/.test(token) && source[at + 1] === ":";
      const text = isBareKey ? `"${token}"` : doubleQuoted(token);
      tokens[at] = loopsOverStrings(sections.at(-1), input) ? forStringItems(text) : text;
    }
  }
  return tokens.join("");
}

function doubleQuoted(token: string): string {
  if (!token.startsWith("'")) return token;
  return `"${token.slice(1, -1).replace(/\\.|"/gs, (found) => ({ '"': '\\"', "\\'": "'" })[found] ?? found)}"`;
}

function loopsOverStrings(section: string | undefined, input: Schema): boolean {
  return !!section?.startsWith("#in.") && isOnly("string", schemaAt(schemaAt(input, section.slice(4)), 0));
}

/** Plain mustache finds no `value` or `type` in a string. This serves a caller who passes objects as well. */
function forStringItems(token: string): string {
  return token
    .replace(/^"(\{{2,3}&?\s*value\s*\}{2,3})"$/, '"$1{{^value}}{{.}}{{/value}}"')
    .replace(/^"(\{{2,3}&?\s*type\s*\}{2,3})"$/, '"$1{{^type}}text{{/type}}"');
}
