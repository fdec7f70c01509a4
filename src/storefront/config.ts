export const CONFIG_FILE = "storefront.json";

/** What a storefront's page reads from `CONFIG_FILE`. */
export interface StorefrontConfig {
  /** The provider's public key, in hex. */
  provider: string;
  relays: string[];
  /** The heading. By default, the name that the provider announces. */
  title?: string;
  /** Copies of the announced pictures as `data:` URLs, by their addresses. */
  pictures?: Record<string, string>;
  /** Whether the page's server is a sandbox with play money. */
  play?: boolean;
}
