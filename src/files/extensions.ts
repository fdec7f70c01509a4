import { getExtension, getMimeType, mimes } from "hono/utils/mime";
import { BINARY, essenceOf } from "./link.js";

/** Common types that Hono's table lacks, by extension. */
const MORE_TYPES = { wav: "audio/wav", flac: "audio/flac", m4a: "audio/mp4", ogg: "audio/ogg", md: "text/markdown" };

/** Returns the file extension for a MIME type, without the dot. */
export function extensionOf(type = BINARY): string {
  const essence = essenceOf(type);
  return Object.entries(MORE_TYPES).find(([, known]) => known === essence)?.[0] ?? getExtension(essence) ?? "bin";
}

/** Returns the MIME type that a file's name suggests. */
export function typeOfName(name: string): string {
  const type: unknown = getMimeType(name.toLowerCase(), { ...mimes, ...MORE_TYPES });
  return typeof type === "string" ? essenceOf(type) : BINARY;
}
