import fc from "fast-check";
import { expect, test } from "vitest";
import { CHUNK_BYTES, toChunks } from "../../src/rpc/chunks.js";

const size = fc.oneof(fc.nat(3), fc.nat(2 * CHUNK_BYTES), fc.constantFrom(CHUNK_BYTES - 1, CHUNK_BYTES));

test("pieces of any size, even from one reused buffer, become full chunks and a last one", async () => {
  const property = fc.asyncProperty(fc.array(size, { maxLength: 6 }), async (sizes) => {
    const reused = Buffer.alloc(2 * CHUNK_BYTES);
    function* pieces() {
      for (const [index, length] of sizes.entries()) yield reused.fill(index + 1).subarray(0, length);
    }
    const chunks = [];
    for await (const chunk of toChunks(pieces())) chunks.push(chunk);
    const whole = Buffer.concat(sizes.map((length, index) => Buffer.alloc(length, index + 1)));
    expect(Buffer.concat(chunks.map(({ data }) => data)).equals(whole)).toBe(true);
    expect(chunks).toHaveLength(Math.max(1, Math.ceil(whole.length / CHUNK_BYTES)));
    expect(chunks.findIndex(({ last }) => last)).toBe(chunks.length - 1);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});
