import type { HtmlDocument, HtmlElement } from "./dom.js";

/** No real table is wider. */
const MAX_COLUMN_SPAN = 100;
/** A longer cell is part of a page's layout rather than a value, and is not repeated in the places that it spans. */
const MAX_REPEATED_LENGTH = 200;
const LINE_NUMBERS = /^[\d\s]*$/;
const EXPONENT = /^[-+−]?[\d.]+$/;

/** Changes the markup that Readability would mistake for clutter, or that would lose its shape as text. */
export function tidyPage(document: HtmlDocument): void {
  // On a short page Readability would keep the menus.
  for (const menu of document.querySelectorAll("nav")) menu.remove();
  for (const heading of document.querySelectorAll("h1, h2, h3, h4, h5, h6")) keepHeading(heading);
  for (const power of document.querySelectorAll("sup")) {
    // Without the sign, 10<sup>3</sup> would read as 103. A link is a footnote.
    if (EXPONENT.test(power.textContent) && !power.querySelector("a") && !power.closest("a"))
      power.textContent = `^${power.textContent}`;
  }
  for (const code of document.querySelectorAll("pre, code")) {
    code.removeAttribute("class");
    if (code.nodeName === "PRE" || (code.querySelector("br") && !code.closest("pre"))) makeCodeBlock(document, code);
  }
}

/**
 * Readability drops whatever has a word such as "header", "related" or "menu" in its class or id. But a heading's class
 * often has "header", and its id is usually made from its own words.
 */
function keepHeading(heading: HtmlElement): void {
  const parts = [heading, ...heading.querySelectorAll("*")];
  for (const part of parts) part.removeAttribute("id");
  const wrapper = heading.parentElement;
  // A section to which its own heading links, as in Sphinx's pages, has that id in the heading's place.
  const links = [...heading.querySelectorAll("a")].map((link) => link.getAttribute("href"));
  if (links.includes(`#${wrapper?.getAttribute("id")}`)) wrapper?.removeAttribute("id");
  if (wrapper && wrapper.textContent.trim() === heading.textContent.trim()) parts.push(wrapper);
  for (const part of parts) {
    for (const name of ["class", "id"]) {
      if (/header/i.test(part.getAttribute(name) ?? "")) part.removeAttribute(name);
    }
  }
}

/** Makes it `<pre><code>` with plain lines. A highlighter's `<span class="comment">` would otherwise be dropped. */
function makeCodeBlock(document: HtmlDocument, element: HtmlElement): void {
  for (const button of element.querySelectorAll("button")) button.remove();
  for (const lineBreak of element.querySelectorAll("br")) lineBreak.replaceWith("\n");
  for (const line of [...element.querySelectorAll("div, p, li, tr")].reverse()) {
    const endsLine = line.textContent.endsWith("\n") || line.nextSibling?.textContent.startsWith("\n");
    if (!endsLine) line.after("\n");
  }
  const block = document.createElement("pre");
  block.appendChild(document.createElement("code")).textContent = element.textContent;
  element.replaceWith(block);
}

/**
 * A row of a table is one line of text, which would join the lines of code in it. So such a table becomes a block for
 * each cell. Returns whether it was one.
 */
export function unfoldCodeTable(document: HtmlDocument, table: HtmlElement): boolean {
  const hasLines = (code: HtmlElement): boolean => code.textContent.trim().includes("\n");
  if (![...table.querySelectorAll("pre")].some(hasLines)) return false;
  const blocks = document.createElement("div");
  const cells = [...table.querySelectorAll("caption, th, td")].filter((cell) => cell.closest("table") === table);
  // Many highlighters put the lines' numbers in a cell before the code.
  if (cells.length === 2 && LINE_NUMBERS.test(cells[0]?.textContent ?? "") && cells[0]?.querySelector("pre"))
    cells.shift();
  for (const cell of cells) blocks.appendChild(document.createElement("div")).innerHTML = cell.innerHTML;
  table.replaceWith(blocks);
  return true;
}

/** Gives each place that a cell spans a cell of its own, so that every value stays under its heading. */
export function expandSpans(document: HtmlDocument, table: HtmlElement): void {
  /** By column, the cell above that reaches down, and the index of the first row that it does not reach. */
  let reaching: { cell: HtmlElement; until: number }[] = [];
  const copyOf = (cell?: HtmlElement): HtmlElement =>
    cell && cell.textContent.length <= MAX_REPEATED_LENGTH ? cell.cloneNode(true) : document.createElement("td");
  const rows = [...table.querySelectorAll("tr")].filter((row) => row.closest("table") === table);
  let width = 0;
  for (const [index, row] of rows.entries()) {
    // No cell reaches past its own thead, tbody or tfoot.
    if (row.parentElement !== rows[index - 1]?.parentElement) reaching = [];
    const cells: HtmlElement[] = [];
    const above = (): HtmlElement | undefined => {
      const { cell, until = 0 } = reaching[cells.length] ?? {};
      return until > index ? cell : undefined;
    };
    for (const cell of row.children) {
      while (above()) cells.push(copyOf(above()));
      const columns = Math.min(spanOf(cell, "colspan") || 1, MAX_COLUMN_SPAN);
      // A rowspan of 0 reaches to the end.
      const until = index + (spanOf(cell, "rowspan") || rows.length);
      for (let column = 0; column < columns; column++) {
        reaching[cells.length] = { cell, until };
        cells.push(column === 0 ? cell : copyOf(cell));
      }
    }
    const lastSpanned = reaching.findLastIndex(({ until }) => until > index);
    while (cells.length <= lastSpanned) cells.push(copyOf(above()));
    if (cells.length > row.children.length) for (const cell of cells) row.appendChild(cell);
    width = Math.max(width, cells.length);
  }
  // Markdown drops the cells of a row that is wider than the first.
  for (let column = rows[0]?.children.length ?? 0; column < width; column++) rows[0]?.appendChild(copyOf());
}

function spanOf(cell: HtmlElement, name: string): number {
  return Number(cell.getAttribute(name)?.match(/^\s*\d+/)?.[0] ?? 1);
}
