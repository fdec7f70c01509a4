import { render } from "preact";
import { messageOf } from "../../base/errors.js";
import { Alert } from "../../ui/components.js";
import { CONFIG_FILE } from "../config.js";
import { App } from "./app.js";
import { Shop } from "./shop.js";

try {
  const response = await fetch(CONFIG_FILE, { cache: "no-cache" });
  render(<App shop={new Shop(await response.json())} />, document.body);
} catch (error) {
  render(<Alert>This storefront cannot start: {messageOf(error)}</Alert>, document.body);
}
