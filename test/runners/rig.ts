import { once } from "node:events";
import { createServer, type OutgoingHttpHeaders, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { deflateSync } from "node:zlib";
import { onTestFinished } from "vitest";
import { AddressGuard, type JobRunner } from "../../src/index.js";
import { makeNode, recordingLog, scratchDir, startRig } from "../support/rig.js";

/** Starts a pool, and a node with these runners that may fetch only from 127.0.0.1. */
export async function serve(runners: JobRunner[], env = {}) {
  const rig = await startRig();
  const { log, lines } = recordingLog();
  const node = makeNode(...runners);
  const guard = new AddressGuard({ isPublic: (address) => address === "127.0.0.1" });
  const own = { DATA_DIR: scratchDir(), POOL_ADDRESS: "127.0.0.1", POOL_PORT: String(rig.pool.port), ...env };
  await node.start({ env: own, log, guard });
  return { ...rig, node, lines, toUs: ["p", rig.pool.pubkey] };
}

type Page = [body: string | Uint8Array, headers?: OutgoingHttpHeaders] | RequestListener;

/** Serves pages on loopback until the test ends. */
export async function startSite(pages: Record<string, Page>) {
  const hits: string[] = [];
  const server = createServer((request, response) => {
    hits.push(request.url ?? "");
    const page = pages[request.url ?? ""];
    if (typeof page === "function") page(request, response);
    else response.writeHead(page ? 200 : 404, page?.[1]).end(page?.[0]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { origin, hits, input: (path: string) => ["i", origin + path, "url"] };
}

/** A PDF of one page with this line of text, after so many bytes of padding that compress to almost nothing. */
export function pdfOf(line: string, padding = 0) {
  return pdfDrawing(`${" ".repeat(padding)}BT /F1 10 Tf 20 700 Td (${line}) Tj ET`);
}

/** A PDF of one page. Its font F2 is Japanese, with a standard CMap. `annotations` are objects in PDF's syntax. */
export function pdfDrawing(drawing: string, annotations: string[] = []) {
  const stream = deflateSync(drawing).toString("latin1");
  const references = annotations.map((_, index) => `${index + 7} 0 R`).join(" ");
  const objects = [
    `<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields [${references}] >> >>`,
    "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
    `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Annots [${references}]
        /Resources << /Font << /F1 5 0 R /F2 6 0 R >> >> >>`,
    `<< /Length ${stream.length} /Filter /FlateDecode >>\nstream\n${stream}\nendstream`,
    "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    `<< /Type /Font /Subtype /Type0 /BaseFont /HeiseiMin-W3 /Encoding /UniJIS-UCS2-H /DescendantFonts [
        << /Type /Font /Subtype /CIDFontType0 /BaseFont /HeiseiMin-W3
           /CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >>
           /FontDescriptor << /Type /FontDescriptor /FontName /HeiseiMin-W3 /Flags 6 >> >>] >>`,
    ...annotations,
  ];
  let file = "%PDF-1.4\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  objects.forEach((object, index) => {
    table += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${index + 1} 0 obj\n${object}\nendobj\n`;
  });
  return Buffer.from(
    `${file}${table}trailer\n<< /Size ${objects.length + 1} /Root 1 0 R >>\nstartxref\n${file.length}\n%%EOF\n`,
    "latin1",
  );
}
