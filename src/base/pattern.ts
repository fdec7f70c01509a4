import type { RE2JS } from "re2js";
import { messageOf, SetupError } from "./errors.js";
import { library } from "./library.js";

const MAX_LENGTH = 1024;
const MAX_STEPS = 5000;
/** A named back-reference, any other escape, a character class, the start of a look-around, or a dot. */
const TOKENS = /\\k<|\\.|\[(?:\\.|[^\\\]])*\]|\(\?<?[=!]|\./gs;
/** In a class, RE2 has no backspace, and takes `[:` for the start of a POSIX name. */
const IN_CLASS: Readonly<Record<string, string>> = { "\\b": "\\x08", "[": "\\[" };

export interface Pattern {
  /** Whether the pattern matches anywhere in the text. */
  test(text: string): boolean;
}

/** Compiles a JavaScript regular expression to run in linear time, whoever wrote it and whatever it is given. */
export function compilePattern(source: string): Pattern {
  if (source.length > MAX_LENGTH) {
    throw new SetupError(`A regular expression may have ${MAX_LENGTH} characters; this one has ${source.length}.`);
  }
  const { RE2JS } = library("re2js");
  let pattern: RE2JS;
  try {
    pattern = RE2JS.compile(RE2JS.translateRegExp(source.replace(TOKENS, asJavaScriptReadsIt)));
  } catch (error) {
    throw new SetupError(`/${source}/ is not a usable regular expression: ${messageOf(error)}.`);
  }
  if (pattern.programSize() > MAX_STEPS) {
    throw new SetupError(`/${source}/ expands to more than ${MAX_STEPS} steps. Use smaller repeat counts.`);
  }
  return pattern;
}

/** Rewrites a token that RE2 reads differently from JavaScript, and throws for one that RE2 cannot run. */
function asJavaScriptReadsIt(token: string): string {
  if (token.startsWith("(")) throw new Error("look-around cannot run in linear time, so write it without");
  if (/^\\([1-9]|k<)/.test(token)) throw new Error("a back-reference cannot run in linear time, so write it without");
  if (token === ".") return String.raw`[^\n\r\u2028\u2029]`;
  if (!token.startsWith("[")) return withoutRe2Escape(token);
  const members = token.slice(1).replace(/\\.|\[/gs, (member) => IN_CLASS[member] ?? withoutRe2Escape(member));
  return `[${members}`;
}

/** These letters mean something after a backslash in RE2, and only themselves in JavaScript. */
function withoutRe2Escape(escaped: string): string {
  return escaped.replace(/\\([aAzQE])/, "$1");
}
