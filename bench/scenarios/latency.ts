import { setTimeout } from "node:timers/promises";
import { median, type Scenario } from "../bench.js";
import { atMost, row } from "../report.js";
import { HAS_NATIVE_SIGNATURES, signRequests } from "../requests.js";
import type { Testbed } from "../testbed.js";

/** Long enough for the provider to finish with one job before the next. */
const PAUSE = 20;

export const latency: Scenario = {
  about: "one job's round trip on an idle provider, against @welshman/dvm",
  async measure(bench) {
    const roundTrip = (label: string, start: (testbed: Testbed) => Promise<unknown>): Promise<number> =>
      bench.testbed(label, async (testbed) => {
        await start(testbed);
        // Warm up, as for a rate. At first the code is still being optimised, and SQLite's log file is still growing.
        await testbed.load(bench.size(2000, 5));
        const times: number[] = [];
        for (const request of signRequests(bench.size(100, 5))) {
          await setTimeout(PAUSE);
          times.push(await testbed.relay.serve([request], 1));
        }
        return median(times);
      });

    const got = await bench.medians(async () => {
      const wasm = await roundTrip("WASM", (testbed) => testbed.poolWithNode({ wasm: true }));
      const native = HAS_NATIVE_SIGNATURES
        ? await roundTrip("native", (testbed) => testbed.poolWithNode())
        : Number.NaN;
      const peer = await roundTrip("@welshman/dvm", (testbed) => testbed.welshman());
      return { wasm, native, peer, wasmShare: wasm / peer, nativeShare: native / peer };
    });
    return [
      row("Idle round trip, @welshman/dvm", got.peer, "ms"),
      row("Idle round trip, WASM signatures", got.wasm, "ms", atMost(6)),
      row("… against @welshman/dvm", got.wasmShare, "×", atMost(0.1)),
      row("Idle round trip, native signatures", got.native, "ms", atMost(6)),
      row("… against @welshman/dvm", got.nativeShare, "×", atMost(0.1)),
    ];
  },
};
