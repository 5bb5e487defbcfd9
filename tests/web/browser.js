// Opens Chromium on a farm's pages, and closes it again. The link is from `warpwatch open`.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

export async function withPage(link, work) {
  const origin = new URL(link).origin;
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium", args: ["--no-proxy-server"] });
  const context = await browser.newContext({ viewport: { width: 1200, height: 800 }, baseURL: origin });
  context.setDefaultTimeout(120000);
  const problems = [];
  context.on("weberror", (error) => problems.push(error.error().message));
  // A page that reports an error has an error's status.
  context.on("console", (message) => message.type() === "error" && !message.text().startsWith("Failed to load resource") && problems.push(message.text()));
  await context.route("**", (route) => (route.request().url().startsWith(origin) ? route.continue() : (problems.push(route.request().url()), route.abort())));
  const page = await context.newPage();
  try {
    await page.goto(link);
    await work(page);
    assert.deepEqual(problems, []);
  } catch (error) {
    console.error(page.url(), problems, await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}
