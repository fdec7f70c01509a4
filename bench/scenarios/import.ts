import type { Scenario } from "../bench.js";
import { row, under } from "../report.js";

export const importing: Scenario = {
  about: "the time to import the package root in a new process",
  async measure(bench) {
    const { time } = await bench.medians(() =>
      bench.testbed("a new process", async ({ programs }) => {
        const line = await programs.spawn("bench/programs/import-root.js").line("Imported in");
        return { time: Number(line.split(" ").at(-1)) };
      }),
    );
    return [row("Importing the package root", time, "ms", under(150))];
  },
};
