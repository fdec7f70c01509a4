import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { getDocumentProxy } from "unpdf";

/**
 * The standard CMaps, which the build copies from pdf.js. Without them, text in most Chinese, Japanese and Korean fonts
 * is silently left out. Resolving by the package's name finds them even when this module runs from TypeScript source.
 */
const CMAPS = join(dirname(createRequire(import.meta.url).resolve("openagents-node/runners")), "cmaps/");

/** What we read of pdf.js's description of a form field or a note. */
interface Annotation {
  subtype: string;
  hidden?: boolean;
  password?: boolean;
  fieldName?: string;
  /** The field's label for people. */
  alternativeText?: string;
  fieldValue?: string | string[] | null;
  options?: { exportValue: string; displayValue: string }[];
  checkBox?: boolean;
  radioButton?: boolean;
  /** The lines of a text that was typed onto the page. */
  textContent?: string[];
}

/** Returns a PDF's text. Each page's text is followed by its filled form fields and the notes typed onto it. */
export async function textOfPdf(bytes: Uint8Array): Promise<string> {
  const document = await getDocumentProxy(bytes, { verbosity: 0, cMapUrl: CMAPS, cMapPacked: true });
  const pages: string[] = [];
  for (let number = 1; number <= document.numPages; number++) {
    const page = await document.getPage(number);
    const { items } = await page.getTextContent();
    const text = items.map((item) => ("str" in item ? item.str + (item.hasEOL ? "\n" : "") : "")).join("");
    // The buttons of one radio group all have the group's value, so equal lines are given once.
    const entries = new Set((await page.getAnnotations()).map(entryOf));
    pages.push([text, ...entries].filter(Boolean).join("\n"));
  }
  return pages.join("\n\n");
}

function entryOf(annotation: Annotation): string {
  const { subtype, hidden, password, fieldValue, options, checkBox, radioButton } = annotation;
  if (subtype === "FreeText") return annotation.textContent?.join("\n") ?? "";
  if (subtype !== "Widget" || hidden || password || ((checkBox || radioButton) && fieldValue === "Off")) return "";
  const value = [fieldValue ?? []]
    .flat()
    .map((chosen) => options?.find(({ exportValue }) => exportValue === chosen)?.displayValue ?? chosen)
    .join(", ");
  return value.trim() && `${annotation.alternativeText || annotation.fieldName}: ${value}`;
}
