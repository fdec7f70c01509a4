import { randomBytes } from "node:crypto";
import { signSchnorr, verifySchnorr, xOnlyPointFromScalar } from "tiny-secp256k1";

/**
 * Measures the ceiling: the jobs a second of one thread that does only a job's cryptography (one verification and two
 * signatures) with tiny-secp256k1.
 */
export function ceiling(jobs: number): number {
  const [secret, digest, noise] = [randomBytes(32), randomBytes(32), randomBytes(32)];
  const key = xOnlyPointFromScalar(secret);
  const rate = (count: number): number => {
    const start = performance.now();
    for (let job = 0; job < count; job++) {
      signSchnorr(digest, secret, noise);
      if (!verifySchnorr(digest, key, signSchnorr(digest, secret, noise))) throw new Error("A signature is wrong.");
    }
    return (1000 * count) / (performance.now() - start);
  };
  // Warm up, so that the code is optimised before it is timed.
  rate(jobs / 4);
  return rate(jobs);
}
