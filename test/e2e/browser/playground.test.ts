// Run by playground_test.go, which passes the link that a real server printed.
import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { launch, openOffline } from "./chromium.js";

interface Answer {
  data: { orderCreate: { id: string; status: string } };
  extensions?: unknown;
}

const [link, screenshot] = process.argv.slice(2);
assert.ok(link, "usage: playground.test.ts LINK [SCREENSHOT]");

test("the printed link documents the key, and replays its example", async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const { page, faults } = await openOffline(browser, link);
  assert.deepEqual(faults, []);

  await page.getByRole("button", { name: "Show Documentation Explorer" }).click();
  const docs = page.getByRole("region", { name: "Documentation Explorer" });
  await docs.getByRole("link", { name: "Mutation", exact: true }).first().click();
  await docs.getByRole("link", { name: "orderCreate", exact: true }).click();
  const argument = docs.locator(".graphiql-doc-explorer-argument", { hasText: /^idempotencyKey/ });
  assert.match(await argument.innerText(), /^idempotencyKey: String\n+\S/, "the argument and its description");

  const first = await runExample(page, "PAID");
  assert.equal(first.extensions, undefined);
  const second = await runExample(page, "replayed");
  assert.deepEqual(second, { ...first, extensions: { idempotency: { orderCreate: { replayed: true } } } });
  assert.deepEqual(faults, []);

  if (screenshot) await saveWithoutToken(page, screenshot);
});

test("a token typed into the editor replaces the link's", async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const { page } = await openOffline(browser, link);

  for (const headers of [{ Authorization: "Bearer another" }, { credentialToken: "another" }]) {
    await page.goto(link);
    await page.getByRole("region", { name: "Headers" }).getByText("Bearer").click();
    await page.keyboard.press("ControlOrMeta+A");
    await page.keyboard.insertText(JSON.stringify(headers));
    await runExample(page, "UNAUTHENTICATED");
  }
});

test("without its files, the page says so and shows the curl command", async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const page = await browser.newPage();
  const { origin } = new URL(link);
  await page.route((url) => url.origin !== origin, (route) => route.abort());
  await page.goto(link);
  await page.getByRole("heading", { name: "files have not loaded" }).waitFor();
  assert.ok((await page.locator("pre").innerText()).includes(`curl -s ${origin}/query`));
});

/** Presses the button, waits for the response pane to show `text`, and returns what the pane shows. */
async function runExample(page: Page, text: string): Promise<Answer> {
  await page.getByRole("button", { name: /^Execute query/ }).click();
  const pane = page.getByRole("region", { name: "Result Window" });
  await pane.getByText(text).waitFor();
  const lines = await pane.locator(".CodeMirror-line").allInnerTexts();
  return JSON.parse(lines.join("").replaceAll("\u00a0", " ")) as Answer;
}

async function saveWithoutToken(page: Page, path: string): Promise<void> {
  await page.getByRole("button", { name: "Variables" }).click();
  await page.getByText("Bearer").waitFor({ state: "hidden" });
  await page.getByRole("button", { name: "Hide editor tools" }).click();
  await page.locator(".graphiql-doc-explorer-title").click(); // Takes the caret and the tooltip away.
  await page.screenshot({ path, animations: "disabled" });
}
