import { randomInt } from "node:crypto";

/** Returns a new 32-bit hash function. Its seed is random, so strangers cannot prepare texts that collide. */
export function seededHash(): (text: string) => number {
  const seed = randomInt(2 ** 32) | 0;
  return (text) => {
    let hash = seed;
    for (let index = 0; index < text.length; index++) {
      hash = Math.imul(hash ^ text.charCodeAt(index), 0x9e3779b1);
      hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
      hash ^= hash >>> 13;
    }
    return hash >>> 0;
  };
}
