import { setTimeout } from "node:timers/promises";
import { median, type Scenario } from "../bench.js";
import { atMost, row } from "../report.js";
import { HAS_NATIVE_SIGNATURES, signRequests } from "../requests.js";
import type { Stage } from "../stage.js";

/** Long enough for the provider to finish with one job before the next. */
const PAUSE = 20;

export const latency: Scenario = {
  about: "one job's round trip on an idle provider, against @welshman/dvm",
  async measure(bench) {
    const roundTrip = (label: string, start: (stage: Stage) => Promise<unknown>): Promise<number> =>
      bench.stage(label, async (stage) => {
        await start(stage);
        // As before a rate. Until then the code is being compiled, and each commit also makes SQLite's log longer.
        await stage.load(bench.size(2000, 5));
        const times: number[] = [];
        for (const request of signRequests(bench.size(100, 5))) {
          await setTimeout(PAUSE);
          times.push(await stage.relay.serve([request], 1));
        }
        return median(times);
      });

    const got = await bench.medians(async () => {
      const wasm = await roundTrip("WASM", (stage) => stage.product({ wasm: true }));
      const native = HAS_NATIVE_SIGNATURES ? await roundTrip("native", (stage) => stage.product()) : Number.NaN;
      const peer = await roundTrip("@welshman/dvm", (stage) => stage.welshman());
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
