import { Readability } from "@mozilla/readability";
import TurndownService from "turndown";
import { type HtmlElement, parseHtml } from "./dom.js";
import { expandSpans, tidyPage, unfoldCodeTable } from "./tidy-page.js";

/** Returns a page's title and main content, as Markdown or plain text. */
export function textOfPage(html: string, url: string, markdown: boolean): string {
  const document = parseHtml(html);
  // Readability resolves relative links against these two properties.
  const base = URL.parse(document.querySelector("base[href]")?.getAttribute("href") ?? "", url)?.href ?? url;
  Object.defineProperties(document, { baseURI: { value: base }, documentURI: { value: url } });
  tidyPage(document);
  const serializer = (article: HtmlElement): string => {
    for (const table of [...article.querySelectorAll("table")].reverse()) {
      if (!unfoldCodeTable(document, table)) expandSpans(document, table);
    }
    return article.innerHTML;
  };
  const { title, content } = new Readability(document, { serializer }).parse() ?? {};
  const writer = markdown ? markdownWriter() : plainWriter();
  const body = writer.turndown(content ?? "");
  return title && body ? `${markdown ? "# " : ""}${writer.escape(title)}\n\n${body}` : body;
}

function markdownWriter(): TurndownService {
  return (
    new TurndownService({ headingStyle: "atx", codeBlockStyle: "fenced", bulletListMarker: "-" })
      // Images are dropped, since a data: URL can hold a whole image.
      .addRule("image", { filter: "img", replacement: () => "" })
      .addRule("cell", { filter: ["th", "td"], replacement: (text) => ` ${oneLine(text).replaceAll("|", "\\|")} |` })
      .addRule("rows", { filter: ["thead", "tbody", "tfoot"], replacement: (text) => text })
      .addRule("row", { filter: "tr", replacement: (cells) => `\n|${cells}` })
      .addRule("table", {
        filter: "table",
        replacement: (rows) => `\n\n${rows.trim().replace(/^\|.*/m, (head) => `${head}\n${ruleUnder(head)}`)}\n\n`,
      })
  );
}

function ruleUnder(head: string): string {
  return `|${" --- |".repeat(head.split(/(?<!\\)\|/).length - 2)}`;
}

function plainWriter(): TurndownService {
  const writer = new TurndownService({ br: "", hr: "" });
  writer.escape = (text) => text;
  return writer
    .addRule("inline", {
      filter: ["a", "b", "strong", "i", "em", "code", "img", "thead", "tbody", "tfoot"],
      replacement: (text) => text,
    })
    .addRule("block", {
      filter: ["h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre"],
      replacement: (text) => `\n\n${text}\n\n`,
    })
    .addRule("line", { filter: "li", replacement: (text) => `\n${text.trim()}\n` })
    .addRule("row", { filter: "tr", replacement: (cells) => `\n${cells.trimEnd()}\n` })
    .addRule("cell", { filter: ["th", "td"], replacement: (text) => `${oneLine(text)}\t` });
}

function oneLine(text: string): string {
  return text.trim().replace(/\s+/g, " ");
}
