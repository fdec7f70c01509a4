import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { parseJson } from "../base/json.js";
import { extensionOf } from "../files/extensions.js";
import { BINARY, essenceOf } from "../files/link.js";
import { fileSize } from "./format.js";

/** The types that cannot hold a script. SVG can, so it is only offered as a download. */
const MEDIA = /^(?:image\/(?:png|jpeg|gif|webp|avif|bmp)|(?:audio|video)\/[\w.-]+)$/;
const MAX_PREVIEW = 200_000;
/** A JSON string, an empty pair of brackets, or one punctuation mark with the white space around it. */
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|\[\s*\]|\{\s*\}|[[\]{},:]|\s+/g;

/** Shows a job's result, with a link that saves it. Nothing in a result becomes markup. */
export function ResultView({ result }: { result: string | File }): JSX.Element {
  const file = useMemo(() => (typeof result === "string" ? textFile(result) : result), [result]);
  const type = essenceOf(file.type || BINARY);
  const media = MEDIA.test(type) ? type.split("/")[0] : undefined;
  // A blob's URL has this page's origin, so it must never have a type that a browser would run.
  const url = useMemo(() => URL.createObjectURL(new Blob([file], { type: media ? type : BINARY })), [file]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  const [text, setText] = useState<string>();
  useEffect(() => {
    if (/^text\/|^application\/json$/.test(type)) void file.slice(0, MAX_PREVIEW).text().then(setText);
    else setText(undefined);
  }, [file]);
  const name = file.name.includes(".") ? file.name : `result.${extensionOf(type)}`;

  return (
    <div class="fields result">
      {media === "image" && <img src={url} alt="The result" />}
      {/* biome-ignore lint/a11y/useMediaCaption: a provider sends no captions */}
      {media === "audio" && <audio src={url} controls />}
      {/* biome-ignore lint/a11y/useMediaCaption: a provider sends no captions */}
      {media === "video" && <video src={url} controls />}
      {text !== undefined && <pre>{isJson(text) ? indented(text) : text || "The result is empty."}</pre>}
      {text !== undefined && file.size > MAX_PREVIEW && <small>This is its start. The download has all of it.</small>}
      <div class="buttons">
        <a class="button" href={url} download={name}>
          Download
        </a>
        <small>
          {name} · {fileSize(file.size)}
        </small>
      </div>
    </div>
  );
}

function textFile(text: string): File {
  return new File([text], "result", { type: isJson(text) ? "application/json" : "text/plain" });
}

function isJson(text: string): boolean {
  return /^\s*[[{]/.test(text) && parseJson(text) !== undefined;
}

/** Indents JSON as text, since parsing and printing it would round large numbers. */
function indented(json: string): string {
  let depth = 0;
  const newLine = (): string => `\n${"  ".repeat(Math.min(depth, 20))}`;
  return json.replace(JSON_TOKEN, (token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    if (token === "}" || token === "]") return newLine() + token;
    return token === ":" ? ": " : token.trim();
  });
}
