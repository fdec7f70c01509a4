import { status } from "@grpc/grpc-js";
import { expect, test } from "vitest";
import { JobError } from "../../src/index.js";
import { probe, text, textOf } from "../node/probe.js";
import { statusOf } from "../support/customer.js";
import { startPolledRig } from "../support/polled-pool.js";

/** A pool that behaves as OpenAgents' does. Inputs that are texts like `job:ID` stand for its unresolved ones. */
async function theirPool() {
  const rig = await startPolledRig();
  const { overrides } = rig;
  const unresolved = (input) => {
    const [, type, data] = input.data.match(/^(job|event):(.*)/) ?? [];
    return type ? { type, data, marker: "" } : input;
  };
  overrides.getPendingJobs = async (_, pass) => {
    const { jobs } = Object(await pass());
    return { jobs: jobs.map((job) => ({ ...job, input: job.input.map(unresolved) })) };
  };
  overrides.createDisk = async (_, pass) => ({ url: Object(await pass()).url.replace(/^[^:]+/, "hyperdrive+bundle") });
  overrides.openDisk = async (request, pass) => {
    if (request.url.includes("key=")) throw { code: status.INTERNAL };
    request.url = request.url.replace(/^[^:]+/, "openagents-disk");
    return pass();
  };
  return rig;
}

const exclaim = () =>
  probe({
    run(ctx) {
      if (textOf(ctx) === "fail") throw new JobError("No.");
      return `${textOf(ctx)}!`;
    },
  });

test("a job input becomes that job's result, even if the same serial runner has yet to make it", async () => {
  const { join, customer } = await theirPool();
  await join([exclaim()]);
  const first = customer.request("probe", text("hi"));
  const second = customer.ask(customer.request("probe", text(`job:${first.id}`)));
  await customer.publish(first);
  expect((await second).content).toBe("hi!!");
});

test("an event input becomes that event", async () => {
  const { join, customer } = await theirPool();
  await join([probe({ run: (ctx) => ({ ...ctx.getJobInput(), data: JSON.parse(textOf(ctx) ?? "").content }) })]);
  const note = await customer.publish(customer.sign(1, [], "A note"));
  const { content } = await customer.ask(customer.request("probe", text(`event:${note.id}`)));
  expect(JSON.parse(content)).toMatchObject({ type: "event", data: "A note", ref: note.id });
});

test("a job is not failed because the pool was out of reach while its input was read", async () => {
  const { join, customer, overrides } = await theirPool();
  overrides.getEvents = async () => {
    overrides.getEvents = undefined;
    throw { code: status.UNAVAILABLE };
  };
  await join([probe({ run: (ctx) => JSON.parse(textOf(ctx) ?? "").content })]);
  const note = await customer.publish(customer.sign(1, [], "A note"));
  expect((await customer.ask(customer.request("probe", text(`event:${note.id}`)))).content).toBe("A note");
});

test("a job fails if its input is no id, has failed, or is an encrypted job", async () => {
  const { join, customer, pool } = await theirPool();
  await join([exclaim()]);
  const failed = customer.request("probe", text("fail"));
  const secret = customer.encryptedRequest(pool.pubkey, [["param", "run-on", "probe"], ...text("secret")]);
  await Promise.all([customer.ask(failed), customer.ask(secret)]);
  for (const [id, reason] of [
    ["nonsense", "must be an id"],
    [failed.id, "has failed"],
    [secret.id, "is encrypted"],
  ]) {
    const answer = await customer.ask(customer.request("probe", text(`job:${id}`)));
    expect([statusOf(answer), answer.content]).toEqual(["error", expect.stringContaining(reason)]);
  }
});

test("an encrypted job makes a disk and opens it again, and a missing file is an error without a read", async () => {
  const { join, customer, pool } = await theirPool();
  await join([
    probe({
      async run(ctx) {
        const disk = await ctx.openStorage((await ctx.createStorage()).getUrl());
        // The stand-in serves no streams, so a read that reached it would fail with UNIMPLEMENTED.
        return disk.readUTF8("/missing.txt").catch(({ code }) => code);
      },
    }),
  ]);
  const answer = await customer.ask(customer.encryptedRequest(pool.pubkey, [["param", "run-on", "probe"]]));
  expect(customer.decrypt(answer)).toBe("NOT_FOUND");
});
