import type { InputOf, OutputOf } from "../../src/template/input-of.js";
import type { Sockets } from "../../src/template/sockets.js";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function inputOf<const S extends Sockets>(sockets: S): InputOf<S>;

const inferred = inputOf({
  in: {
    text: { type: "string", required: true, widget: "area" },
    k: { type: "integer", default: 0 },
    loud: { type: "boolean", required: false },
    mode: { type: "string", enum: ["a", "b"] },
    limit: { type: ["number", "null"] },
    points: {
      type: "array",
      items: { type: "object", properties: { x: { type: "number" }, y: { type: "number" } }, required: ["x"] },
    },
    extra: { type: "object" },
    anything: {},
  },
});
type Expected = {
  text: string;
  k: number;
  loud?: boolean;
  mode?: "a" | "b";
  limit?: number | null;
  points?: { x: number; y?: number }[];
  extra?: Record<string, unknown>;
  anything?: unknown;
};
const plain = { in: { k: { type: "integer", default: 0 } } };

export const checks: true[] = [
  true satisfies Same<typeof inferred, Expected>,
  true satisfies Same<InputOf<Sockets>, Record<string, unknown>>,
  true satisfies Same<InputOf<typeof plain>, { k: unknown }>,
];

// @ts-expect-error: there is no such socket.
inferred.missing;

const user = { type: "object", properties: { name: { type: "string" } }, required: ["name"] } as const;
const listed = inputOf({ in: { user }, required: ["user"] });
export const requiredByList: Same<typeof listed, { user: { name: string } }> = true;

type Words = { words: { type: "integer"; required: true } };
export const sole: Same<OutputOf<{ out: Words }>, number | { words: number }> = true;
export const several: Same<
  OutputOf<{ out: Words & { top: { type: "string" } } }>,
  { words: number; top?: string }
> = true;
export const undeclared: Same<OutputOf<{ in: Words }>, unknown> = true;
