// Loaded into each program of the chaos run. On SIGUSR2 it sets the program's wall clock off by the milliseconds that
// the file `skew` in its working folder holds.
import { readFileSync } from "node:fs";

const TrueDate = Date;
let skew = 0;

globalThis.Date = class extends TrueDate {
  constructor(...parts) {
    super(...(parts.length > 0 ? parts : [Date.now()]));
  }

  static now() {
    return TrueDate.now() + skew;
  }
};

process.on("SIGUSR2", () => {
  skew = Number(readFileSync("skew", "utf8"));
});
