import { RE2JS } from "re2js";
import { messageOf, SetupError } from "./errors.js";

const MAX_LENGTH = 1024;
const MAX_STEPS = 5000;

export interface Pattern {
  /** Whether the pattern matches anywhere in the text. */
  test(text: string): boolean;
}

/** Compiles a JavaScript regular expression to run in linear time, whoever wrote it and whatever it is given. */
export function compilePattern(source: string): Pattern {
  if (source.length > MAX_LENGTH) {
    throw new SetupError(`A regular expression may have ${MAX_LENGTH} characters; this one has ${source.length}.`);
  }
  let pattern: RE2JS;
  try {
    pattern = RE2JS.compile(RE2JS.translateRegExp(source));
  } catch (error) {
    throw new SetupError(`/${source}/ is not a usable regular expression: ${explain(source) ?? messageOf(error)}.`);
  }
  if (pattern.programSize() > MAX_STEPS) {
    throw new SetupError(`/${source}/ expands to more than ${MAX_STEPS} steps. Use smaller repeat counts.`);
  }
  return pattern;
}

function explain(source: string): string | undefined {
  if (/\(\?<?[=!]/.test(source)) return "look-around cannot run in linear time, so write it without";
  if (/\\([1-9]|k<)/.test(source)) return "a back-reference cannot run in linear time, so write it without";
  return undefined;
}
