import { readFileSync } from "node:fs";
import JSON5 from "json5";
import { messageOf, SetupError } from "./errors.js";

/** Reads a JSON file that a person wrote, which may have comments and trailing commas. Throws a SetupError. */
export function readJson5(file: string): unknown {
  try {
    const bytes = readFileSync(file);
    // Windows PowerShell saves UTF-16.
    return JSON5.parse(bytes.toString(bytes[0] === 0xff ? "utf16le" : "utf8"));
  } catch (error) {
    throw new SetupError(`${file} cannot be read: ${messageOf(error).replace("JSON5: ", "")}.`);
  }
}
