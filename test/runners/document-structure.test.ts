import { expect, test } from "vitest";
import { parseDocument } from "../../runners/document-retrieval/parse.js";
import { pdfDrawing } from "./rig.js";

const read = (body: string | Buffer, markdown = true) =>
  parseDocument({ url: "http://127.0.0.1/", contentType: "", bytes: new Uint8Array(Buffer.from(body)), markdown });

/** Readability keeps everything of a page that is short, so the markup stands amid enough prose. */
const PROSE = `<p>${"The harbour log lists each ship, its cargo, and the hour of its arrival. ".repeat(10)}</p>`;
const article = (markup: string) => `<!doctype html><article>${PROSE}${markup}${PROSE}</article>`;

const SPANS = `<table><tr><th>Port<th>Year<th>Tons<tr><td rowspan=2>Kobe<td>1990<td>5<tr><td>1991<td>6
  <tr><td colspan=2>All<td>11<tr><td><td>1992<td>7</table>`;

test.each([
  ["<pre>a_b *\n  c</pre>", "```\na_b *\n  c\n```"],
  ["<pre><code>cd build<br>make all</code></pre>", "```\ncd build\nmake all\n```"],
  ["<p><code>cd build<br>make all</code></p>", "```\ncd build\nmake all\n```"],
  ['<pre><div>one <span class="comment"># why</span></div><div>two</div></pre>', "```\none # why\ntwo\n```"],
  ["<table><tr><td><pre>1\n2</pre><td><pre>cd build\nmake all</pre></table>", "\n```\ncd build\nmake all\n```\n"],
  ["<table><tr><th>Step<tr><td>Build<pre>1\n2</pre></table>", "Step\n\nBuild\n\n```\n1\n2\n```"],
  ['<h2 class="header-anchor-post">Tides</h2>', "## Tides"],
  ['<div class="section-header"><h2><span id="header-2">Tides</span></h2></div>', "## Tides"],
  ['<h2 id="related-work">Related work</h2>', "## Related work"],
  ['<h2><span class="mw-headline" id="Community">Community</span></h2>', "## Community"],
  ['<section id="comments"><h2>Comments<a href="#comments"></a></h2><p>Use a hash.</p></section>', "Use a hash."],
  ['<p>Use <code class="comment">rem</code> here.</p>', "Use `rem` here."],
  ["<p>It is 10<sup>3</sup> tons on the 1<sup>st</sup>.</p>", "It is 10^3 tons on the 1st."],
  ["<table><tr><td>Log<tr><th>A<th>B<tr><td>1<td>2</table>", "| Log |  |\n| --- | --- |\n| A | B |"],
  ["<table><tr><th>A<th>B<th>C<tr><td>1<td>2<td rowspan=2>3<tr><td>4</table>", "| 4 |  | 3 |"],
  ["<table><thead><tr><th rowspan=2>A<th>B<tbody><tr><td>1<td>2</table>", "| --- | --- |\n| 1 | 2 |"],
  [SPANS, "| Kobe | 1990 | 5 |\n| Kobe | 1991 | 6 |\n| All | All | 11 |\n|  | 1992 | 7 |"],
])("%s becomes %j", async (markup, markdown) => {
  expect(await read(article(markup))).toContain(`\n${markdown}\n`);
});

test("readers' comments and a list of related posts are still left out", async () => {
  const clutter = (id: string) => `<div id="${id}"><h2 id="${id}-title">More</h2><p>Not the article.</p></div>`;
  expect(await read(article(clutter("comments") + clutter("related")))).not.toMatch(/More|Not the/);
});

test("as plain text, each value of a table stays in its column too", async () => {
  expect(await read(article(SPANS), false)).toContain("Kobe\t1991\t6\nAll\tAll\t11\n\t1992\t7");
});

test("a PDF gives the text of a font that uses a standard CMap", async () => {
  const japanese = `BT /F2 10 Tf 20 680 Td <${Buffer.from("港の記録", "utf16le").swap16().toString("hex")}> Tj ET`;
  expect(await read(pdfDrawing(`BT /F1 10 Tf 20 700 Td (Report 7) Tj ET ${japanese}`))).toBe("Report 7\n港の記録");
  expect(await read(pdfDrawing(japanese))).toBe("港の記録");
});

test("a PDF gives the values of its filled form fields", async () => {
  const fields = [
    "/FT /Tx /T (ship) /TU (Name of ship) /V (Aurora)",
    "/FT /Tx /T (empty)",
    "/FT /Ch /T (Port) /Opt [[(k) (Kobe)]] /V (k)",
    "/FT /Btn /T (Insured) /V /Yes /AS /Yes /AP << /N << /Yes 4 0 R >> >>",
    "/FT /Btn /T (Armed) /V /Off",
  ].map((field) => `<< /Type /Annot /Subtype /Widget /Rect [20 600 200 620] ${field} >>`);
  expect(await read(pdfDrawing("BT /F1 10 Tf 20 700 Td (Form) Tj ET", fields))).toBe(
    "Form\nName of ship: Aurora\nPort: Kobe\nInsured: Yes",
  );
});
