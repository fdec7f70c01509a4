import type { RequestDraft } from "../nip90/request-event.js";
import type { Tag } from "../nostr/event.js";
import type { InputOf } from "../template/input-of.js";
import type { Sockets } from "../template/sockets.js";
import { type ActionTemplate, Template } from "../template/template.js";
import { CallError } from "./call-error.js";
import { Job } from "./job.js";

/** What an action with these sockets is called with. A job may stand in place of a text. */
export type CallInput<S extends Sockets> = Chainable<
  Partial<InputOf<S>> & Pick<InputOf<S>, RequiredNames<S["in"]> & keyof InputOf<S>>
>;

type RequiredNames<In> = { [Name in keyof In]: In[Name] extends { required: true } ? Name : never }[keyof In];

type Chainable<Value> = string extends Value
  ? Value | Job
  : Value extends object
    ? { readonly [Key in keyof Value]: Chainable<Value[Key]> }
    : Value;

/** A request as NIP-90 has it, for a provider that announces no template. */
export interface PlainRequest {
  provider: string;
  kind: number;
  inputs?: readonly (string | Job | { data: string | Job; type?: string; relay?: string; marker?: string })[];
  params?: Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;
  /** A MIME type. */
  output?: string;
  /** Any others that the kind defines. */
  tags?: readonly Tag[];
}

/** `relay` is where the jobs among the input can be found. */
export function actionDraft(action: ActionTemplate, input: object, relay: string, now: number): RequestDraft {
  const jobs = new Set<string | undefined>();
  const json = JSON.stringify(input, (_, value: unknown) => {
    if (!(value instanceof Job)) return value;
    jobs.add(value.id);
    return value.id;
  });
  const draft = new Template(action).render(JSON.parse(json), now);
  const isChained = ([name, value]: Tag): boolean => name === "i" && jobs.has(value);
  if (new Set(draft.tags.filter(isChained).map(([, id]) => id)).size < jobs.size) {
    const mend = "Await its result, and pass the content.";
    throw new CallError("invalid", `A job can stand only for an input that fills an "i" tag of the template. ${mend}`);
  }
  const tags = draft.tags.map((tag) => (isChained(tag) ? [...tag.slice(0, 2), "job", relay, ...tag.slice(4)] : tag));
  return { ...draft, tags };
}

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
