// Plays one scene of the checkout page in Chromium, for the Go tests in test/e2e/tsclients, which then count orders and charges.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { chromium, type Page } from "playwright-core";

const [scene = "", link = ""] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const profile = await browser.newContext();
profile.setDefaultTimeout(120_000);

/** Waits until the page has finished all that it was asked to do, and returns what it then says. */
const settled = (tab: Page) => tab.getByRole("status").filter({ hasNotText: "…" }).innerText();

async function openTab(): Promise<Page> {
  const tab = await profile.newPage();
  await tab.goto(link);
  assert.equal(await settled(tab), "Ready.");
  return tab;
}

async function pay(tab: Page, card = "TEST_SUCCEEDS"): Promise<string> {
  await tab.selectOption("select", card);
  await tab.click("#pay");
  return settled(tab);
}

function assertOnePaidOrder(first: string, ...others: string[]) {
  assert.match(first, /^Order \S+ is PAID\.$/);
  for (const other of others) assert.equal(other, first);
}

const scenes: Record<string, () => Promise<void>> = {
  async twoClicks() {
    const tab = await openTab();
    await tab.hover("#pay");
    for (const pause of [150, 0]) await Promise.all([tab.mouse.down(), tab.mouse.up(), setTimeout(pause)]);
    assertOnePaidOrder(await settled(tab), await pay(tab));
  },
  async twoTabsInTurn() {
    const [a, b] = [await openTab(), await openTab()];
    assertOnePaidOrder(await pay(a), await pay(b));
  },
  async twoTabsAtOnce() {
    const [a, b] = [await openTab(), await openTab()];
    let sent = 0;
    profile.on("request", (request) => (sent += Number(request.method() === "POST")));
    assertOnePaidOrder(...(await Promise.all([pay(a, "TEST_SLOW"), pay(b, "TEST_SLOW")])));
    assert.equal(sent, 1);
  },
  async twoTabsWithoutWebLocks() {
    await profile.addInitScript("delete Navigator.prototype.locks; delete Crypto.prototype.randomUUID");
    const [a, b] = [await openTab(), await openTab()];
    assert.equal(await a.evaluate("'locks' in navigator"), false);
    assertOnePaidOrder(...(await Promise.all([pay(a, "TEST_SLOW"), pay(b, "TEST_SLOW")])));
  },
  async reloadBeforeTheReply() {
    const tab = await openTab();
    const charged = new Promise((resolve) => void tab.route("**/query", (route) => route.fetch().then(resolve), { times: 1 }));
    await tab.click("#pay");
    await charged;
    const replay = tab.waitForResponse((response) => response.headers()["idempotency-replay"] === "true");
    await tab.reload();
    await replay;
    assertOnePaidOrder(await settled(tab));
  },
  async anotherCard() {
    const tab = await openTab();
    assert.match(await pay(tab, "TEST_DECLINES"), /declined/);
    await tab.reload();
    assert.match(await settled(tab), /declined/);
    assert.match(await pay(tab, "TEST_DECLINES"), /declined/);
    const paid = await pay(tab);
    await tab.reload();
    assertOnePaidOrder(paid, await settled(tab), await pay(tab));
  },
  async badEnum() {
    const tab = await openTab();
    await tab.evaluate("document.querySelector('select').add(new Option('Unknown', 'NO_SUCH_CARD'))");
    assert.match(await pay(tab, "NO_SUCH_CARD"), /^Nothing was charged: .*NO_SUCH_CARD/);
    assertOnePaidOrder(await pay(tab));
  },
  async newOrder() {
    const tab = await openTab();
    const first = await pay(tab);
    await tab.click("#next");
    assert.equal(await settled(tab), "Ready.");
    assert.notEqual(await pay(tab), first);
  },
};

try {
  const play = scenes[scene];
  assert.ok(play, `there is no scene named ${scene}`);
  await play();
} finally {
  await browser.close();
}
