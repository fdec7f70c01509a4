import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { Agent, request } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { AddressGuard, BlockedAddressError, isPublicAddress } from "../../src/base/address-guard.js";

// These addresses are only classified. Nothing here connects beyond loopback.
const PUBLIC = "1.2.3.4 172.32.0.1 2a00:1:2::3 64:ff9b::102:304";
const NOT_PUBLIC = `0.0.0.0 127.0.0.1 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 198.18.0.1 224.0.0.1
  255.255.255.255 :: ::1 fe80::1 fe80::1%lo fd00::1 fec0::1 ff02::1 2001:db8::1 ::ffff:127.0.0.1 ::ffff:a00:1 ::7f00:1
  ::127.0.0.1 ::ffff:0:a00:1 64:ff9b::7f00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 0x7f.1 2130706433 name.test`;

test.each(PUBLIC.split(" "))("%s is public", (address) => expect(isPublicAddress(address)).toBe(true));
test.each(NOT_PUBLIC.split(/\s+/))("%s is not", (address) => expect(isPublicAddress(address)).toBe(false));

test("checks a host that is an IP address, and leaves a name to the look-up", () => {
  const guard = new AddressGuard();
  for (const host of ["127.0.0.1", "[::1]"]) expect(() => guard.checkHost(host)).toThrow(BlockedAddressError);
  for (const host of ["1.2.3.4", "[2a00:1:2::3]", "name.test"]) expect(() => guard.checkHost(host)).not.toThrow();
});

/** A loopback server that counts as public, and a guard whose resolver gives these answers in turn. */
async function serve(...answers: string[][]) {
  const server = createServer((_, response) => response.end("reached"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const resolve = async () => answers.shift() ?? [];
  const { lookup } = new AddressGuard({ resolve, isPublic: (address) => address === "127.0.0.1" });
  return { host: "name.test", port: (server.address() as AddressInfo).port, lookup };
}

test.each([true, false])("checks all answers at each connection (autoSelectFamily: %s)", async (autoSelectFamily) => {
  const options = await serve(["127.0.0.1"], ["127.0.0.2"], ["127.0.0.1", "::1"], []);
  const attempt = async () => {
    const socket = connect({ ...options, autoSelectFamily });
    await once(socket, "connect");
    socket.destroy();
  };
  await attempt();
  await expect(attempt()).rejects.toThrow(BlockedAddressError);
  await expect(attempt()).rejects.toThrow(BlockedAddressError);
  await expect(attempt()).rejects.toThrow("name.test has no address");
});

test("guards undici", async () => {
  const { host, port, lookup } = await serve(["127.0.0.2"], ["127.0.0.1"]);
  const dispatcher = new Agent({ connect: { lookup } });
  onTestFinished(() => dispatcher.destroy());
  const get = async () => (await request(`http://${host}:${port}`, { dispatcher })).body.text();
  await expect(get()).rejects.toThrow(BlockedAddressError);
  expect(await get()).toBe("reached");
});
