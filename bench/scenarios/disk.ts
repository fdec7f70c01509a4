import { createHash, randomBytes } from "node:crypto";
import { PoolChannel } from "../../src/rpc/channel.js";
import { CHUNK_BYTES } from "../../src/rpc/chunks.js";
import type { Connector } from "../../src/rpc/connector.js";
import { connectorByGrpc } from "../../src/rpc/connector-client.js";
import type { Scenario } from "../bench.js";
import { type Row, row, under } from "../report.js";
import { memory } from "../usage.js";

/** The size of the messages in which each kind of node sends a file. */
const SENDERS = { "this package": CHUNK_BYTES, "the older SDKs": 15 * 2 ** 20 };

export const disk: Scenario = {
  about: "a 200 MB file to an encrypted disk and back, and the pool's memory meanwhile",
  async measure(bench) {
    const megabytes = bench.size(200, 20);
    const rows: Row[] = [];
    for (const [sender, messageBytes] of Object.entries(SENDERS)) {
      const got = await bench.medians(() =>
        bench.testbed(`as ${sender}`, async (testbed) => {
          const { pid, port } = await testbed.pool();
          const channel = new PoolChannel({ addresses: [`127.0.0.1:${port}`], token: randomBytes(32) });
          const [before, start] = [memory(pid).now, performance.now()];
          await writeAndRead(connectorByGrpc(channel), megabytes * 1e6, messageBytes).finally(() => channel.close());
          return { seconds: (performance.now() - start) / 1000, growth: memory(pid).peak - before };
        }),
      );
      rows.push(
        row(`${megabytes} MB to a disk and back, sent as by ${sender}`, got.seconds, "s"),
        row("… growth of the pool's memory", got.growth, "MB", under(100)),
      );
    }
    return rows;
  },
};

async function writeAndRead(connector: Connector, bytes: number, messageBytes: number): Promise<void> {
  const { url } = await connector.createDisk({ encryptionKey: "key", includeEncryptionKeyInUrl: true }, {});
  const file = { diskId: (await connector.openDisk({ url }, {})).diskId, path: "/file" };
  const [sent, received] = [createHash("sha256"), createHash("sha256")];
  async function* messages(): AsyncGenerator<typeof file & { data: Buffer }> {
    for (let left = bytes; left > 0; left -= messageBytes) {
      const data = randomBytes(Math.min(left, messageBytes));
      sent.update(data);
      yield { ...file, data };
    }
  }
  await connector.diskWriteFile(messages(), {});
  for await (const { data } of connector.diskReadFile(file, {})) received.update(data);
  if (!sent.digest().equals(received.digest())) throw new Error("The file came back changed.");
}
