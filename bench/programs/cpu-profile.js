// Loaded before a program. Node 20 does not take --cpu-prof from NODE_OPTIONS.
import { writeFileSync } from "node:fs";
import { Session } from "node:inspector";

const session = new Session();
session.connect();
session.post("Profiler.enable");
session.post("Profiler.start");
process.on("exit", () =>
  session.post("Profiler.stop", (_, { profile }) => writeFileSync(process.env.CPU_PROFILE, JSON.stringify(profile))),
);
