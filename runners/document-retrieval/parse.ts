import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding.js";
import sniffEncoding from "html-encoding-sniffer";

const PDF = /^(\xef\xbb\xbf)?\s*%PDF-/;
const WHOLE_PAGE = /^\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|meta|title|!--)/i;

/** A document from which no text can be extracted. The message is sent to the customer. */
export class UnreadableDocumentError extends Error {}

export interface DocumentSource {
  url: string;
  contentType: string;
  bytes: Uint8Array;
  markdown: boolean;
}

/**
 * Extracts a document's text. The format is detected from the bytes first, since servers often send a wrong content
 * type or none.
 */
export async function parseDocument(source: DocumentSource): Promise<string> {
  const text = (await textOf(source)).replace(/\r\n?/g, "\n").normalize().trim();
  if (!text)
    throw new UnreadableDocumentError("It has no text. A scanned PDF has none, nor has a page that scripts fill in.");
  return text;
}

async function textOf({ url, contentType, bytes, markdown }: DocumentSource): Promise<string> {
  if (PDF.test(Buffer.from(bytes.subarray(0, 1024)).toString("latin1"))) return readPdf(bytes);
  const text = decode(bytes, /charset\s*=\s*["']?([\w:.-]+)/i.exec(contentType)?.[1]);
  const isPage = WHOLE_PAGE.test(text) || (/html/i.test(contentType) && /<\/[a-z]/i.test(text));
  return isPage ? (await import("./html.js")).textOfPage(text, url, markdown) : text;
}

async function readPdf(bytes: Uint8Array): Promise<string> {
  const { textOfPdf } = await import("./pdf.js");
  try {
    return await textOfPdf(bytes);
  } catch (error) {
    const { name, message } = error as Error;
    throw new UnreadableDocumentError(
      name === "PasswordException" ? "The PDF needs a password." : `The PDF is damaged: ${message}`,
    );
  }
}

/**
 * Decodes text as a browser does: by the byte order mark, the header, or the page's own declaration. Unlike a browser,
 * it throws instead of guessing when none of them fits.
 */
function decode(bytes: Uint8Array, label = ""): string {
  // Valid UTF-8 overrides the header, which is often wrong. The exceptions are UTF-16 and ISO-2022, which can be valid
  // UTF-8 too, and are recognised by their NUL and ESC bytes.
  const charset =
    isUtf8(bytes) && !bytes.includes(0x00) && !bytes.includes(0x1b)
      ? "utf-8"
      : sniffEncoding(bytes, {
          transportLayerEncodingLabel: /^utf-?8$/i.test(label) ? undefined : label,
          defaultEncoding: "utf-8",
        });
  // Node 20's TextDecoder reads windows-1252 as Latin-1, which has no € and no curly quotes.
  const text = legacyHookDecode(bytes, charset);
  if (text.includes("\0"))
    throw new UnreadableDocumentError("It is not a web page, a PDF, or a text in a charset that it declares.");
  if (/^utf-8$/i.test(charset) && !isUtf8(bytes)) {
    throw new UnreadableDocumentError(
      "It is not UTF-8, and declares no other charset. Name one in its Content-Type, or save it as UTF-8.",
    );
  }
  return text;
}
