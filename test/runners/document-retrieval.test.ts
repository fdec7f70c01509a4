import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { parseDocument } from "../../runners/document-retrieval/parse.js";
import { type DocumentLimits, DocumentRetrievalRunner } from "../../runners/index.js";
import { defineRunner } from "../../src/index.js";
import { startRig } from "../support/rig.js";
import { pdfOf, serve, startSite } from "./rig.js";

function read(body: string | Uint8Array, contentType = "", markdown = true) {
  return parseDocument({
    url: "http://127.0.0.1/a/b",
    contentType,
    bytes: new Uint8Array(Buffer.from(body)),
    markdown,
  });
}

describe("a document", () => {
  const page = (head = "") => `<!DOCTYPE html>\r\n<head>${head}<title>Menu</title></head><p>Café, 5 €</p>`;
  const cp1252 = (text: string) => Buffer.from(text.replace("€", "\x80"), "latin1");
  const utf16 = Buffer.from(`\ufeff${page()}`, "utf16le");

  test.each([
    ["UTF-8", page(), "text/html; charset=utf-8"],
    ["UTF-8 with a BOM", `\ufeff${page()}`, "text/html"],
    ["UTF-8 called Latin-1", page(), "text/html; charset=ISO-8859-1"],
    ["decomposed accents", page().normalize("NFD"), "text/html"],
    ["no type", page(), ""],
    ["the type of a text", page(), "text/plain"],
    ["the type of a PDF", page(), "application/pdf"],
    ["UTF-16LE", utf16, "text/html"],
    ["UTF-16BE", Buffer.from(utf16).swap16(), "application/octet-stream"],
    ["windows-1252 by its header", cp1252(page()), 'Text/HTML; Charset="Windows-1252"'],
    ["windows-1252 by its meta", cp1252(page("<meta charset=iso-8859-1>")), ""],
    ["windows-1252 called UTF-8", cp1252(page("<meta charset=windows-1252>")), "text/html; charset=utf-8"],
  ])("in %s gives the same text", async (_, body, type) => {
    expect(await read(body, type)).toBe("# Menu\n\nCafé, 5 €");
  });

  test.each([
    ["日本", Buffer.from("93fa967b", "hex"), "text/plain; charset=Shift_JIS"],
    ["日本", Buffer.from("1b2442467c4b5c1b2842", "hex"), "text/plain; charset=iso-2022-jp"],
    ["мир", Buffer.from("cdc9d2", "hex"), "text/plain; charset=koi8-r"],
    ["a < b\n  c", "a < b\r\n  c\r\n", "text/html"],
    ["Use <b>bold</b>", "Use <b>bold</b>", "text/plain"],
    ["In a PDF", pdfOf("In a PDF"), "text/html"],
  ])("gives %j", async (text, body, type) => {
    expect(await read(body, type)).toBe(text);
  });

  test.each([
    [/not UTF-8, and declares no other charset/, cp1252(page())],
    [/not a web page, a PDF, or a text/, Buffer.from("89504e470d0a1a0a0000000d", "hex")],
    [/PDF is damaged/, pdfOf("Cut").subarray(0, 60)],
    [/no text/, pdfOf("")],
    [/no text/, "<html><script>start()</script></html>"],
    [/no text/, ""],
  ])("is refused with %s", async (message, body) => {
    await expect(read(body)).rejects.toThrow(message);
  });

  test("keeps its structure as Markdown, and only its words as plain text", async () => {
    const html = `<title>T</title><nav><a href="/">Home</a></nav><article><h2>Part</h2>
      <p>See <a href="../c">the <b>rest</b></a>.<script>x()</script><ul><li>one<li>two</ul>
      <table><tr><th>Name<th>Age<tr><td>A|B<td>3</table></article>`;
    expect(await read(html)).toBe(
      "# T\n\n## Part\n\nSee [the **rest**](http://127.0.0.1/c).\n\n-   one\n-   two\n\n" +
        "| Name | Age |\n| --- | --- |\n| A\\|B | 3 |",
    );
    expect(await read(html, "", false)).toBe("T\n\nPart\n\nSee the rest.\n\none\ntwo\n\nName\tAge\nA|B\t3");
  });
});

describe("the runner", () => {
  async function open(pages: Parameters<typeof startSite>[0], limits?: Partial<DocumentLimits>) {
    const site = await startSite(pages);
    const rig = await serve([new DocumentRetrievalRunner(limits), defineRunner({ name: "ping", run: () => "pong" })]);
    const request = (path: string) => rig.customer.request("document-retrieval", [site.input(path)]);
    return { ...rig, site, request, get: async (path: string) => (await rig.customer.ask(request(path))).content };
  }

  test("names the cause of a failure", async () => {
    const { get, customer } = await open(
      {
        "/swells": [gzipSync(Buffer.alloc(2 ** 21, "a")), { "content-encoding": "gzip" }],
        "/image": [Buffer.from("89504e470d0a1a0a0000000d", "hex")],
        "/loop": (_, response) => response.writeHead(302, { location: "/loop" }).end(),
        "/cut": (_, response) => response.writeHead(200, { "content-length": 9 }).write("a", () => response.destroy()),
      },
      { bytes: 2 ** 20 },
    );
    expect(await get("/missing")).toMatch(/^Cannot retrieve http.*\/missing: .*status 404/);
    expect(await get("/swells")).toContain("limit of 1048576 bytes");
    expect(await get("/image")).toContain("is not a web page");
    expect(await get("/loop")).toContain("redirect count exceeded");
    expect(await get("/cut")).toContain("The download failed");
    const bare = await customer.ask(customer.request("document-retrieval", [["i", "a page", "url"]]));
    expect(bare.content).toContain("is not an http:// or https:// URL");
  });

  test("gives up on a server that stalls", async () => {
    const { get } = await open({ "/": (_, response) => void response.write("a") }, { downloadTime: 100 });
    expect(await get("/")).toContain("did not arrive within 0.1 s");
  });

  test("fetches nothing from an address that is not public", async () => {
    const site = await startSite({ "/": ["Private"] });
    const { customer, join } = await startRig();
    await join([new DocumentRetrievalRunner()]);
    const answer = await customer.ask(customer.request("document-retrieval", [site.input("/")]));
    expect(answer.content).toContain("is not a public address");
    expect(site.hits).toEqual([]);
  });

  test("caches what may be shared, and nothing for or from an encrypted job", async () => {
    const { get, site, customer, pool } = await open({
      "/open": ["Open"],
      "/secret": ["Secret"],
      "/fresh": ["Fresh", { "cache-control": "no-store" }],
    });
    const secretly = async (path: string) => {
      const tags = [["param", "run-on", "document-retrieval"], site.input(path)];
      return customer.decrypt(await customer.ask(customer.encryptedRequest(pool.pubkey, tags)));
    };
    expect([await get("/open"), await get("/open#part"), await secretly("/open")]).toEqual(["Open", "Open", "Open"]);
    expect([await secretly("/secret"), await get("/secret")]).toEqual(["Secret", "Secret"]);
    expect([await get("/fresh"), await get("/fresh")]).toEqual(["Fresh", "Fresh"]);
    expect(site.hits).toEqual(["/open", "/open", "/secret", "/secret", "/fresh", "/fresh"]);
  });

  const endless = `<html>${"<div>".repeat(400_000)}`;

  test("answers other jobs while it parses a page that takes for ever", async () => {
    const { get, request, site, customer } = await open({ "/endless": [endless], "/plain": ["Plain"] });
    const slow = await customer.publish(request("/endless"));
    await expect.poll(() => site.hits).toEqual(["/endless"]);
    expect(await get("/plain")).toBe("Plain");
    expect((await customer.ask(customer.request("ping"))).content).toBe("pong");
    expect(customer.outcomes(slow)).toEqual([]);
  });

  test.each([
    [endless, { parseTime: 200 }, "more than 0.2 s"],
    [pdfOf("Swells", 2 ** 27), { parseMemory: 96 * 2 ** 20 }, "more than 96 MiB"],
  ])("ends a parse that passes a limit (%#)", async (body, limits, message) => {
    const { get } = await open({ "/": [body] }, limits);
    expect(await get("/")).toContain(message);
  });
});
