// Reads the text in a picture, with tesseract (`apt install tesseract-ocr`). Register `ocr` on a node, and then:
//   openagents ask ocr --file scan.png
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { defineRunner, JobError } from "openagents-node";

const PNG_OR_JPEG = /^(89504e47|ffd8ff)/;

export const ocr = defineRunner({
  name: "ocr",
  description: "Reads the text in a picture",
  sockets: {
    in: { image: { type: "file", accept: ["image/png", "image/jpeg"], maxBytes: 20_000_000, required: true } },
    out: { text: { type: "string" } },
  },
  async run({ input: { image }, signal }) {
    // A file's type is only the customer's word, and tesseract takes anything but a picture for a list of paths to read.
    const start = Buffer.from(await image.slice(0, 4).bytes()).toString("hex");
    if (!PNG_OR_JPEG.test(start)) throw new JobError("The file is neither a PNG nor a JPEG.");
    const { stdout } = await promisify(execFile)("tesseract", [await image.path(), "stdout"], { signal });
    return stdout.trim();
  },
});
