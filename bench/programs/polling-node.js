// Makes the calls of a parallel runner in OpenAgents' SDKs: it polls, accepts the job, and polls again while that runs.
import { randomBytes } from "node:crypto";
import { PoolChannel } from "../../dist/src/rpc/channel.js";
import { connectorByGrpc } from "../../dist/src/rpc/connector-client.js";

process.on("SIGTERM", () => process.exit());
const pool = connectorByGrpc(
  new PoolChannel({ addresses: [`127.0.0.1:${process.env.POOL_PORT}`], token: randomBytes(32) }),
);
const filterByRunOn = "^sdk$";
await pool.getPendingJobs({ filterByRunOn });
console.log("It is polling.");
for (;;) {
  const { jobs } = await pool.getPendingJobs({ filterByRunOn, wait: 60_000 });
  for (const { id: jobId, input } of jobs) {
    await pool.acceptJob({ jobId });
    void pool.completeJob({ jobId, output: input[0].data });
  }
}
