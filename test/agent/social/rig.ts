import { systemClock } from "../../../src/base/clock.js";
import type { Person } from "../rig.js";

export const PREAPPROVED = { preapproved: ["give_feedback", "register_erc8004"] };

/** The system's clock, which a test can put forward. */
export function skewedClock() {
  const clock = {
    ...systemClock,
    skew: 0,
    now: () => Date.now() + clock.skew,
    monotonic: () => performance.now() + clock.skew,
  };
  return clock;
}

export function rate(author: Person, subject: string, score: number | string, comment = "", at?: number) {
  const label = ["l", `${score}`, "openagents.rating"];
  return author.publish(1985, [["L", "openagents.rating"], label, ["p", subject]], comment, at);
}

export function announce(provider: Person, name: string, at?: number) {
  const tags = [
    ["d", "node"],
    ["k", "5050"],
  ];
  const actions = [{ template: "{}", meta: { name: `${name}-action` } }];
  return provider.publish(31990, tags, JSON.stringify({ name, about: "Does jobs", actions }), at);
}
