import type { RemoteFile } from "../files/remote-file.js";
import type { RequestDraft } from "../nip90/request-event.js";
import type { Tag } from "../nostr/event.js";
import { renderAnnounced } from "../template/announced-template.js";
import type { InputOf, ListedIn } from "../template/input-of.js";
import type { Sockets } from "../template/sockets.js";
import type { ActionTemplate } from "../template/template.js";
import { CallError } from "./call-error.js";
import { Job } from "./job.js";

/**
 * The input of an action with these sockets. A job can be given in place of a text or a file, and stands for its
 * result. A file socket takes a `File`, a `Blob`, another result's `file`, or a URL.
 *
 * @example
 * ```ts
 * import { type CallInput } from "openagents-node/client";
 *
 * type ShoutSockets = { in: { text: { type: "string"; required: true } } };
 * const input: CallInput<ShoutSockets> = { text: "hello" };
 * ```
 */
export type CallInput<S extends Sockets> = Chainable<
  Partial<InputOf<S>> & Pick<InputOf<S>, (RequiredNames<S["in"]> | ListedIn<S>) & keyof InputOf<S>>
>;

type RequiredNames<In> = { [Name in keyof In]: In[Name] extends { required: true } ? Name : never }[keyof In];

type Chainable<Value> = string extends Value
  ? Value | Job
  : Value extends RemoteFile
    ? Blob | RemoteFile | URL | string | Job
    : Value extends object
      ? { readonly [Key in keyof Value]: Chainable<Value[Key]> }
      : Value;

/**
 * A plain NIP-90 request, for a provider that announces no template.
 *
 * @example
 * ```ts
 * import { type Client } from "openagents-node/client";
 *
 * declare const client: Client;
 * await client.request({ provider: "npub1…", kind: 5002, inputs: ["Good morning"], params: { language: "es" } });
 * ```
 */
export interface PlainRequest {
  /** The provider's public key, in hex or as an npub. */
  provider: string;
  /** The kind of the request, from 5000 to 5999. */
  kind: number;
  /** The `i` tags. A job stands for its result. */
  inputs?: readonly (string | Job | { data: string | Job; type?: string; relay?: string; marker?: string })[];
  /** Files to upload. Each becomes a `url` input, before the others. */
  files?: readonly Blob[];
  /** The `param` tags. An undefined value is left out. */
  params?: Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;
  /** The MIME type that the result should have. */
  output?: string;
  /** Any other tags that the kind defines. */
  tags?: readonly Tag[];
}

/** Renders an action's template into a request. `relay` is the hint for any jobs among the input. */
export function actionDraft(action: ActionTemplate, input: object, relay: string, now: number): RequestDraft {
  const jobs = new Set<string | undefined>();
  const json = JSON.stringify(input, (_, value: unknown) => {
    if (!(value instanceof Job)) return value;
    jobs.add(value.id);
    return value.id;
  });
  const draft = renderAnnounced(action, JSON.parse(json), now);
  const isChained = ([name, value]: Tag): boolean => name === "i" && jobs.has(value);
  if (new Set(draft.tags.filter(isChained).map(([, id]) => id)).size < jobs.size) {
    const fix = "Await its result, and pass the content.";
    throw new CallError("invalid", `A job can stand only for an input that fills an "i" tag of the template. ${fix}`);
  }
  const tags = draft.tags.map((tag) => (isChained(tag) ? [...tag.slice(0, 2), "job", relay, ...tag.slice(4)] : tag));
  return { ...draft, tags };
}

/** Builds the tags of a plain request. `relay` is the hint for any jobs among the input. */
export function plainDraft(
  { kind, inputs = [], params = {}, output, tags = [] }: PlainRequest,
  relay: string,
): RequestDraft {
  const inputTags = inputs.map((input) => {
    const full = typeof input === "string" || input instanceof Job ? { data: input } : input;
    const { data, type = "text", marker = "" } = full;
    const tag = data instanceof Job ? [data.id, "job", full.relay ?? relay] : [data, type, full.relay ?? ""];
    return ["i", ...(marker ? [...tag, marker] : tag[2] ? tag : tag.slice(0, 2))];
  });
  const paramTags = Object.entries(params).flatMap(([key, value]) =>
    value === undefined ? [] : [["param", key, ...[value].flat().map(String)]],
  );
  return { kind, tags: [...inputTags, ...paramTags, ...(output ? [["output", output]] : []), ...tags] };
}
