import { createRequire } from "node:module";

/** The part of the DOM that our own code uses. */
export interface HtmlDocument {
  querySelector(selector: string): HtmlElement | null;
  querySelectorAll(selector: string): Iterable<HtmlElement>;
  getElementsByTagName(name: string): Iterable<unknown>;
  createElement(name: string): HtmlElement;
}

export interface HtmlElement extends Pick<HtmlDocument, "querySelector" | "querySelectorAll"> {
  readonly nodeName: string;
  innerHTML: string;
  readonly parentElement: HtmlElement | null;
  readonly nextSibling: { textContent: string } | null;
  readonly children: HtmlElement[];
  textContent: string;
  closest(selector: string): HtmlElement | null;
  getAttribute(name: string): string | null;
  removeAttribute(name: string): void;
  cloneNode(deep: true): HtmlElement;
  appendChild(child: HtmlElement): HtmlElement;
  after(text: string): void;
  replaceWith(other: HtmlElement | string): void;
  remove(): void;
}

interface Element {
  firstElementChild: Element | null;
  nextElementSibling: Element | null;
}

interface Domino {
  createDocument(html: string, evenIfEmpty: true): HtmlDocument;
  impl: Record<"HTMLElement" | "SVGElement", { prototype: Element }>;
}

// domino is the DOM that Turndown brings, so it adds nothing to the install. It is loaded with `require` because its
// type declarations name the wrong module.
const domino: Domino = createRequire(import.meta.url)("@mixmark-io/domino");

/** Parses a page as a browser would. It runs no script and fetches nothing. */
export function parseHtml(html: string): HtmlDocument {
  return domino.createDocument(html, true);
}

// Two repairs to domino, both of which Readability needs. First, its live lists of elements are not iterable. The
// iterator goes over a copy, since Readability replaces elements as it loops.
Object.getPrototypeOf(parseHtml("").getElementsByTagName("p"))[Symbol.iterator] = function (this: ArrayLike<unknown>) {
  return Array.prototype.slice.call(this).values();
};

// Second, indexing `children` after a change returns the old children, and an article then loses most of its text.
for (const { prototype } of [domino.impl.HTMLElement, domino.impl.SVGElement]) {
  Object.defineProperty(prototype, "children", {
    configurable: true,
    get(this: Element): Element[] {
      const children: Element[] = [];
      for (let child = this.firstElementChild; child; child = child.nextElementSibling) children.push(child);
      return children;
    },
  });
}
