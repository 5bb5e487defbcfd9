// node read.js LINK PATH...: prints what a person sees on each page, and a form feed after it. Each
// tile is one line: "TILE colour address text". With SCREENSHOTS=FOLDER, it also saves pictures.
import assert from "node:assert/strict";
import { withPage } from "./browser.js";

await withPage(process.argv[2], async (page) => {
  for (const path of process.argv.slice(3)) {
    await page.goto(path);
    const tiles = await page.locator(".tile").evaluateAll((all) => all.map((tile) => `TILE ${tile.classList[1]} ${tile.getAttribute("href")} ${tile.innerText.replace(/\s+/g, " ")}\n`));
    process.stdout.write(`${tiles.join("")}${await page.locator("body").innerText()}\n\f`);
    for (const width of [380, 1200]) {
      await page.setViewportSize({ width, height: 800 });
      // A chart takes its new size a little later.
      await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth, null, { timeout: 10000 }).catch(() => assert.fail(`${path} is too wide`));
      if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${path.replace(/\W+/g, "_").slice(0, 80)}-${width}.png`, fullPage: true });
    }
  }
});
