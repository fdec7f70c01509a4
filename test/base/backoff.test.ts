import { afterEach, expect, test, vi } from "vitest";
import { backoff } from "../../src/base/backoff.js";

afterEach(() => vi.restoreAllMocks());

test.each([
  [0, [250, 500, 1000, 2000, 4000, 5000, 5000]],
  [0.999_999, [500, 1000, 2000, 4000, 3750, 3750, 3750]],
])("with a jitter of %d, the delay doubles within 250 ms and 5 s", (random, delays) => {
  vi.spyOn(Math, "random").mockReturnValue(random);
  expect([1, 2, 3, 4, 5, 6, 10_000].map((failures) => backoff(failures))).toEqual(delays);
});

test("a caller can set both ends", () => {
  vi.spyOn(Math, "random").mockReturnValue(0);
  expect([1, 2, 3].map((failures) => backoff(failures, 10, 30))).toEqual([10, 20, 30]);
});
