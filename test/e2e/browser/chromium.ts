import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, type Browser, type Page, type Route } from "playwright-core";

/** Starts the `chromium` on the PATH, which can look up no host name. */
export function launch(): Promise<Browser> {
  const executablePath = process.env.PATH?.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find((path) => existsSync(path));
  if (!executablePath) throw new Error("chromium is not on the PATH: scripts/test installs it on Debian");
  return chromium.launch({ executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
}

/**
 * Opens a page that can reach only the link's server. jsDelivr's files come from node_modules, and the page's own
 * integrity hashes check that they are the same. Any other request is aborted, and added to `faults` with each
 * uncaught error.
 */
export async function openOffline(browser: Browser, link: string): Promise<{ page: Page; faults: string[] }> {
  const page = await browser.newPage({ viewport: { width: 1280, height: 640 } });
  page.setDefaultTimeout(120_000);
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  const { origin } = new URL(link);
  await page.route(
    (url) => url.origin !== origin,
    (route) => serveFromPackage(route, faults),
  );
  await page.goto(link);
  return { page, faults };
}

function serveFromPackage(route: Route, faults: string[]): Promise<void> {
  const url = route.request().url();
  const [, name, version, file] = /^https:\/\/cdn\.jsdelivr\.net\/npm\/([\w-]+)@([\d.]+)\/(.+)$/.exec(url) ?? [];
  if (!name || !file || installedVersion(name) !== version) {
    faults.push(`package.json has nothing to serve for ${url}`);
    return route.abort();
  }
  return route.fulfill({ path: join("node_modules", name, file), headers: { "Access-Control-Allow-Origin": "*" } });
}

function installedVersion(name: string): string | undefined {
  const path = join("node_modules", name, "package.json");
  return existsSync(path) ? (JSON.parse(readFileSync(path, "utf8")) as { version: string }).version : undefined;
}
