import type { Scenario } from "../bench.js";
import { ceiling } from "../ceiling.js";
import { atLeast, row } from "../report.js";
import { HAS_NATIVE_SIGNATURES } from "../requests.js";

export const rate: Scenario = {
  about: "jobs a second, against the ceiling and @welshman/dvm",
  async measure(bench) {
    const product = (label: string, wasm: boolean, jobs: number): Promise<{ cold: number; warm: number }> =>
      bench.testbed(label, async (testbed) => {
        await testbed.poolWithNode({ wasm });
        const cold = await testbed.load(bench.size(6000, 50));
        await testbed.load(bench.size(6000, 50));
        return { cold, warm: await testbed.load(jobs) };
      });

    const got = await bench.medians(async () => {
      // A shared machine's speed drifts, so the ceiling is taken on both sides of each rate.
      const sample = (): Promise<number> => bench.testbed("the ceiling", async () => ceiling(bench.size(1500, 100)));
      const before = await sample();
      const { warm: wasm, cold: wasmCold } = await product("WASM", true, bench.size(10_000, 200));
      const between = await sample();
      const { warm: native, cold: nativeCold } = HAS_NATIVE_SIGNATURES
        ? await product("native", false, bench.size(20_000, 200))
        : { warm: Number.NaN, cold: Number.NaN };
      const limit = (before + between + (await sample())) / 3;
      const peer = await bench.testbed("@welshman/dvm", async (testbed) => {
        await testbed.welshman();
        return testbed.rate(bench.size(500, 20));
      });
      return {
        limit,
        peer,
        wasm,
        native,
        wasmShare: wasm / limit,
        lead: wasm / peer,
        nativeShare: native / limit,
        wasmCold: wasmCold / limit,
        nativeCold: nativeCold / limit,
      };
    });
    return [
      row("The ceiling", got.limit, "jobs/s"),
      row("@welshman/dvm", got.peer, "jobs/s"),
      row("Rate, WASM signatures", got.wasm, "jobs/s"),
      row("… against the ceiling", got.wasmShare, "×", atLeast(0.8)),
      row("… against @welshman/dvm", got.lead, "×", atLeast(8)),
      row("… cold, against the ceiling", got.wasmCold, "×"),
      row("Rate, native signatures", got.native, "jobs/s"),
      row("… against the ceiling", got.nativeShare, "×", atLeast(2)),
      row("… cold, against the ceiling", got.nativeCold, "×"),
    ];
  },
};
