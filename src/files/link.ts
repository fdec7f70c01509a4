import { isHex32 } from "../nostr/event.js";

export const BINARY = "application/octet-stream";
export const PLAIN_TEXT = "text/plain;charset=utf-8";
/** Short enough that a link fits in the 1,024 bytes that relays allow an `i` tag, in any script. */
const MAX_NAME_LENGTH = 64;
const BLOSSOM_PATH = /^\/([0-9a-f]{64})(\.\w+)?$/;
const MEDIA_TYPE = /^[\w.+-]{1,64}\/[\w.+-]{1,100}(; ?[\w-]{1,20}=[\w.-]{1,20})?$/;

/**
 * Where a file is, and what is known about it. As a text, it is the URL with the other fields in its fragment, which is
 * never sent to a server. So a file fits wherever a request has room for a URL.
 */
export interface FileLink {
  url: string;
  /** The SHA-256 of the bytes at the URL, in hex. */
  sha256?: string;
  /** The file's size in bytes, before any encryption. */
  size?: number;
  /** Its MIME type. */
  type?: string;
  name?: string;
  /** The key that it is encrypted with, in hex. */
  key?: string;
  /**
   * Set if the file stands for a text that was too long for a relay. It is the type of the input that the text was,
   * `param` for a parameter, or `text` for a result.
   */
  as?: string;
}

export function formatLink({ url, sha256, size, type, name, key, as }: FileLink): string {
  if (!sha256) return url;
  const fields = { as, x: sha256, size: size?.toString(), m: type, name: name?.slice(-MAX_NAME_LENGTH), key };
  const given = Object.entries(fields).filter((field): field is [string, string] => Boolean(field[1]));
  return `${url}#${new URLSearchParams(given)}`;
}

/** Parses a link, or any other http, https or data URL. Returns `undefined` for a text that is none of these. */
export function parseLink(text: string): FileLink | undefined {
  if (/^data:/i.test(text)) return { url: text, type: mediaType(/^data:([^;,]*)/i.exec(text)?.[1]) };
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) return undefined;
  const url = new URL(text);
  const fields = new URLSearchParams(url.hash.slice(1));
  url.hash = "";
  if (!isHex32(fields.get("x"))) return { url: url.href, sha256: hashInPath(url.pathname) };
  return linkFrom(url.href, (name) => fields.get(name) ?? undefined);
}

/** Builds a link from fields with the names of NIP-92. A stranger wrote them, so malformed ones are left out. */
export function linkFrom(url: string, field: (name: string) => string | undefined): FileLink {
  const [sha256, key, size = ""] = [field("x"), field("key"), field("size")];
  return {
    url,
    sha256: isHex32(sha256) ? sha256 : undefined,
    size: /^\d{1,15}$/.test(size) ? Number(size) : undefined,
    type: mediaType(field("m")),
    name: field("name"),
    key: isHex32(key) ? key : undefined,
    as: field("as"),
  };
}

/** Returns the hash that a Blossom path such as `/<sha256>.png` names. */
export function hashInPath(path: string): string | undefined {
  return BLOSSOM_PATH.exec(path)?.[1];
}

/** Returns a MIME type in a form that is safe in a header or a tag, or `undefined` if the text is not one. */
export function mediaType(text?: string | null): string | undefined {
  const type = text?.trim().toLowerCase() ?? "";
  return [type, essenceOf(type)].find((form) => MEDIA_TYPE.test(form));
}

/** Returns a MIME type without its parameters. */
export function essenceOf(type: string): string {
  return type.split(";", 1)[0]?.trim() ?? "";
}

/** Returns whether a parsed URL's host name is this machine. */
export function isLoopbackHost(hostname: string): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}
