import type { TemplateSpans } from "mustache";
import { JobError, SetupError } from "../base/errors.js";
import { fieldsOf, mapValues, member, type Path } from "../base/json.js";
import type { EventTemplate } from "../nostr/event.js";
import { inTemplateForm } from "./either-form.js";
import { fillSkeleton, parseSkeleton } from "./event-skeleton.js";
import { expand, parseMustache } from "./expand.js";
import { type ReadableRequest, RequestReader } from "./request-reader.js";
import { type Schema, schemaAt, typesOf } from "./schema.js";
import { isSameTag, slotsOf, type TagSlot, whyUnreadable } from "./slots.js";
import { SocketValidator } from "./socket-validator.js";
import type { Sockets } from "./sockets.js";
import { toStrictJson } from "./strict-json.js";

const LIFETIME_SECONDS = 3600;
const MAX_STEPS = 2_000_000;
/** The limit for rendering samples. It is lower because samples are rendered for every announcement that we read. */
const MAX_SAMPLE_STEPS = 60_000;
/**
 * The `sys` names that OpenAgents' published templates have in their `bid` tag. They render as absent, which leaves that
 * tag out: the caller's own `bid` option adds one.
 */
const BID_NAMES = { bidAmount: "", bidCurrency: "", bidProtocol: "" };

/** What a runner announces so that customers can build a request for it. */
export interface ActionTemplate {
  /** A mustache template that renders to the request. */
  readonly template: string;
  /** JSON schemas of the inputs and outputs, by name. */
  readonly sockets: Sockets;
  /** The runner's name, description, price and so on. */
  readonly meta: Readonly<Record<string, unknown>>;
}

/**
 * Renders an input to a request, and reads a request back into the input. It is safe to use on a stranger's template.
 */
export class Template {
  /** Why `read` cannot work with this template, or `undefined` if it can. */
  readonly unreadable: string | undefined;
  /** The text to announce: where possible, a version that plain mustache and `JSON.parse` can handle. */
  readonly announced: string;
  readonly #action: ActionTemplate;
  readonly #spans: TemplateSpans;
  readonly #validator: SocketValidator;
  readonly #reader: RequestReader;
  readonly #used: readonly Path[];
  /** The slots of a template that was made from sockets, whose values may come as params or as marked inputs. */
  readonly #eitherForm?: readonly TagSlot[];

  constructor(action: ActionTemplate, { fromSockets = false } = {}) {
    this.#action = action;
    this.#spans = parseMustache(action.template);
    this.#validator = new SocketValidator(action.sockets, "in");
    const { schema } = this.#validator;

    // Expand the template once with every value and once with none, to learn which tag each value goes to.
    const full = expand(this.#spans, this.#view(sampleOf(schema, 1), 0), MAX_SAMPLE_STEPS);
    const bare = expand(this.#spans, this.#view({}, 0), MAX_SAMPLE_STEPS);
    const slots = slotsOf(parseSkeleton(full.parts), schema);
    const bareSlots = unlessInvalid(() => slotsOf(parseSkeleton(bare.parts), schema)) ?? [];
    slots.push(...bareSlots.filter((slot) => !slots.some((known) => isSameTag(slot, known))));
    this.#used = [...full.used, ...bare.used];
    this.#reader = new RequestReader(slots, schema);
    this.#eitherForm = fromSockets ? slots : undefined;
    const reason = whyUnreadable(slots, full.used, schema);
    this.unreadable =
      reason && `The template cannot be read backwards: ${reason}, or use getJobInput and getJobParamValue.`;

    const strict = toStrictJson(action.template, schema);
    this.announced = unlessInvalid(() => this.#meansTheSame(parseMustache(strict))) ? strict : action.template;
  }

  /** The JSON schema of the input. */
  get schema(): Schema {
    return this.#validator.schema;
  }

  /** Validates an input and returns its unsigned request. `now` is in milliseconds. */
  render(input: Readonly<Record<string, unknown>>, now: number): EventTemplate {
    const seconds = Math.floor(now / 1000);
    const { parts } = expand(this.#spans, this.#view(this.#validator.check(input), seconds), MAX_STEPS);
    return fillSkeleton(parseSkeleton(parts), seconds);
  }

  /** Returns the validated input that a request carries. */
  read(job: ReadableRequest): Record<string, unknown> {
    if (this.unreadable) throw new SetupError(this.unreadable);
    return this.#validator.check(this.#reader.read(this.#eitherForm ? inTemplateForm(job, this.#eitherForm) : job));
  }

  /**
   * Makes the stricter checks that apply only to our own templates, such as for undeclared names. Returns a sample
   * request.
   */
  verify(): EventTemplate {
    const { schema } = this.#validator;
    const declared = { in: schema.properties, out: new SocketValidator(this.#action.sockets, "out").schema.properties };
    const known = { ...declared, sys: { ...fieldsOf(this.#view({}, 0).sys), ...BID_NAMES } };
    for (const [root = "", name] of this.#used) {
      const names = member(known, root);
      if (root === "meta" || root === "" || (names && (name === undefined || member(names, name) !== undefined)))
        continue;
      const used = `The template uses {{${name === undefined ? root : `${root}.${name}`}}}`;
      if (!names)
        throw new SetupError(`${used}, but a name must start with in, out, meta or sys, as in {{in.${root}}}.`);
      const advice = root === "sys" ? "Use" : `Declare it in sockets.${root}, or use`;
      throw new SetupError(
        `${used}, which is not declared. ${advice} one of: ${Object.keys(names).join(", ") || "(none)"}.`,
      );
    }
    // A missing comma may show only when a loop runs twice, or when an optional value is left out.
    const full = sampleOf(schema, 2) as Record<string, unknown>;
    const least = Object.entries(full).filter(
      ([name]) => schema.required?.includes(name) || schemaAt(schema, name).default !== undefined,
    );
    this.#sampleEvent(this.#spans, Object.fromEntries(least));
    return this.#sampleEvent(this.#spans, full);
  }

  #meansTheSame(spans: TemplateSpans): boolean {
    const { schema } = this.#validator;
    return [{}, sampleOf(schema, 1), sampleOf(schema, 2)].every((input) => {
      const ours = unlessInvalid(() => this.#sampleEvent(this.#spans, input));
      return !ours || JSON.stringify(ours) === JSON.stringify(this.#sampleEvent(spans, input));
    });
  }

  #sampleEvent(spans: TemplateSpans, input: unknown): EventTemplate {
    return fillSkeleton(
      parseSkeleton(expand(spans, this.#view(input, 0), MAX_SAMPLE_STEPS).parts, { strict: true }),
      0,
    );
  }

  #view(input: unknown, seconds: number): Record<"in" | "out" | "meta" | "sys", unknown> {
    const sys = { timestamp_seconds: seconds, expiration_timestamp_seconds: seconds + LIFETIME_SECONDS };
    return { in: input, out: {}, meta: this.#action.meta, sys };
  }
}

/**
 * Returns a value of the schema's shape that is truthy throughout, so that every section renders. It need not be valid.
 */
function sampleOf(schema: Schema, listLength: number): unknown {
  const types = typesOf(schema);
  if (types.includes("array")) return Array(listLength).fill(sampleOf(schemaAt(schema, 0), 1));
  if (types.includes("object")) return mapValues(schema.properties ?? {}, (part) => sampleOf(part, listLength));
  const suggested = schema.default || schema.const || member(schema.enum, 0);
  if (suggested && typeof suggested !== "object") return suggested;
  if (types.includes("boolean")) return true;
  return types.includes("number") || types.includes("integer") ? 1 : "sample";
}

function unlessInvalid<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof SetupError || error instanceof JobError) return undefined;
    throw error;
  }
}
