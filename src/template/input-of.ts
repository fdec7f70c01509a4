import type { InputFile, RemoteFile } from "../files/remote-file.js";
import type { Sockets } from "./sockets.js";

/**
 * The type of `ctx.input` for a runner with these sockets. Declare the sockets `as const`, or all values are `unknown`.
 *
 * @example
 * ```ts
 * import type { InputOf } from "openagents-node";
 *
 * const sockets = { in: { text: { type: "string", required: true }, times: { type: "integer" } } } as const;
 * const input: InputOf<typeof sockets> = { text: "Hello" }; // { text: string; times?: number }
 * ```
 */
export type InputOf<S extends Sockets> = "in" extends keyof S
  ? string extends keyof NonNullable<S["in"]>
    ? Record<string, unknown>
    : Fields<NonNullable<S["in"]>, ListedIn<S>>
  : Record<never, never>;

/**
 * The type of a result for a runner with these sockets: an object with a property for each `out` socket. If there is
 * only one, its bare value will do too.
 *
 * @example
 * ```ts
 * import type { OutputOf } from "openagents-node";
 *
 * const sockets = { out: { words: { type: "integer" } } } as const;
 * const results: OutputOf<typeof sockets>[] = [4, { words: 4 }];
 * ```
 */
export type OutputOf<S extends Sockets> = S extends { out: infer Out }
  ? string extends keyof Out
    ? unknown
    : [keyof Out] extends [never]
      ? unknown
      : Returned<Fields<Out, never> | SoleValue<Out>>
  : unknown;

/** Widens a file, or an object whose property is one, to all that a runner may return as a file. */
type Returned<Value> = Value extends InputFile
  ? Blob | Response | RemoteFile | ArrayBuffer | ArrayBufferView | AsyncIterable<Uint8Array | string>
  : Value extends Record<string, InputFile | undefined>
    ? { [K in keyof Value]: Returned<Value[K]> }
    : Value;

/** The value of the only property, or `never` if there are several. */
type SoleValue<Out> = { [K in keyof Out]: keyof Out extends K ? ValueOf<Out[K]> : never }[keyof Out];

/** The names in the `required` list of sockets or of an object's schema. */
export type ListedIn<Schema> = Schema extends { required: readonly (infer Listed)[] } ? Listed : never;

type Fields<Properties, Listed> = Flat<
  { -readonly [K in keyof Properties & AlwaysPresent<Properties, Listed>]: ValueOf<Properties[K]> } & {
    -readonly [K in Exclude<keyof Properties, AlwaysPresent<Properties, Listed>>]?: ValueOf<Properties[K]>;
  }
>;

/** The properties that always have a value: those that are required or have a default. */
type AlwaysPresent<Properties, Listed> =
  | Listed
  | {
      [K in keyof Properties]: Properties[K] extends { required: true } | { default: unknown } ? K : never;
    }[keyof Properties];

type ValueOf<Schema> = Schema extends { const: infer Value }
  ? Value
  : Schema extends { enum: readonly (infer Value)[] }
    ? Value
    : Schema extends { type: infer Type }
      ? TypeNamed<Type extends readonly (infer Name)[] ? Name : Type, Schema>
      : unknown;

type TypeNamed<Name, Schema> = Name extends keyof Scalars
  ? Scalars[Name]
  : Name extends "array"
    ? (Schema extends { items: infer Item } ? ValueOf<Item> : unknown)[]
    : Name extends "object"
      ? Schema extends { properties: infer Properties }
        ? Fields<Properties, ListedIn<Schema>>
        : Record<string, unknown>
      : unknown;

type Scalars = { string: string; number: number; integer: number; boolean: boolean; null: null; file: InputFile };

/** Shows an intersection as one object in editors and errors. */
type Flat<T> = { [K in keyof T]: T[K] };
