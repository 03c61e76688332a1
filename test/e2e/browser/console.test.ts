// Run by console_test.go, which passes a real console's link after a crash has left four keys unknown.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { launch, openOffline } from "./chromium.js";

const [link, order, screenshots] = process.argv.slice(2);
assert.ok(link && order, "usage: console.test.ts LINK ORDER [SCREENSHOTS]");

const desktop = { width: 1280, height: 760 };
const phone = { width: 360, height: 740 };

/** Waits for a page, and checks that it holds each text and fits a phone. */
async function see(page: Page, heading: string, ...texts: string[]): Promise<void> {
  await page.getByRole("heading", { level: 1, name: heading }).waitFor();
  await page.waitForLoadState();
  const shown = (await page.getByRole("main").innerText()).replace(/\s+/g, " ");
  for (const text of texts) assert.ok(shown.includes(text), `"${text}" is not in: ${shown}`);
  await page.setViewportSize(phone);
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), phone.width, `${heading} is wider than a phone`);
  await page.setViewportSize(desktop);
}

async function save(page: Page, name: string): Promise<void> {
  if (!screenshots) return;
  // The store's name is a temporary folder here, and the operator is whoever runs the test.
  await page.evaluate(`document.querySelector(".context").textContent = "SQLite data/records.db · You are operator@laptop"`);
  await page.screenshot({ path: join(screenshots, name), fullPage: true });
}

/** Presses Tab until the focus is on what the selector finds. */
async function tabTo(page: Page, selector: string): Promise<void> {
  for (let presses = 0; (await page.locator(`${selector}:focus`).count()) === 0; presses++) {
    assert.ok(presses < 40, `the keyboard cannot reach ${selector}`);
    await page.keyboard.press("Tab");
  }
}

async function search(page: Page, text: string): Promise<void> {
  await tabTo(page, "[type=search]");
  await page.keyboard.type(text);
  await page.keyboard.press("Enter");
}

test("an operator finds the crashed keys, and decides them by keyboard and on a phone", async (t) => {
  const browser = await launch();
  t.after(() => browser.close());
  const { page, faults } = await openOffline(browser, link);
  page.setDefaultTimeout(30_000);
  page.on("console", (message) => faults.push(message.text())); // Whatever the content policy blocks shows here.

  await see(page, "Overview", "Unknown 4 3 that no retry will finish", "Failed 1", "durable", "orderReceiptSend 3 1 0 0");
  await save(page, "console.png");
  await page.locator("svg a").first().click();
  await see(page, "Keys", "newest first");

  await search(page, order);
  await see(page, "completed", "A retry gets that answer");
  assert.ok(!(await page.content()).includes(order), "the answer is never shown");

  await search(page, "acme parcel");
  await see(page, "shipmentCreate", "shipment Finished", "booking In doubt", "A retry runs it again");
  await save(page, "console-key.png");

  await search(page, ' Acme  "came" ');
  await see(page, "orderReceiptSend", "began and left no answer", "A retry gets OUTCOME_UNKNOWN");
  await tabTo(page, "[name=verdict]");
  await page.keyboard.press("ArrowDown");
  await tabTo(page, "[name=reason]");
  await page.keyboard.type("The buyer has <b>the receipt</b>");
  await page.keyboard.press("Enter");
  await see(page, "Resolve 1 key?", "This cannot be undone");
  await tabTo(page, "main button");
  await page.keyboard.press("Enter");
  await see(page, "resolved", "resolved it at", "The buyer has <b>the receipt</b>", "A retry gets RESULT_UNAVAILABLE");

  await page.goto(`${link}keys`);
  await see(page, "Keys", "4 keys");
  await page.setViewportSize(phone);
  await page.getByLabel("State").selectOption("unknown");
  await page.getByLabel("Operation").fill("orderreceiptsend");
  await page.getByLabel("Scope", { exact: true }).fill("acme");
  await page.getByRole("button", { name: "Filter" }).click();
  await page.getByText("2 keys, newest first").waitFor();
  await page.getByLabel("Every unknown or failed key on this page").check();
  await page.getByRole("radio", { name: "Release" }).check();
  await page.getByLabel("Reason").fill("Neither buyer got a receipt");
  await page.getByRole("button", { name: "Review" }).click();
  await page.getByRole("button", { name: "Release 2 keys" }).click();
  await see(page, "Released 2 keys", "A retry runs");
  assert.deepEqual(faults, []);
});
