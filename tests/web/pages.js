// node pages.js LINK: goes through the pages as a person would, on the farm that web_test.cc has
// filled.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { withPage } from "./browser.js";

const HOSTILE = "<script>window.ran=1</script><img src=x onerror=window.ran=1>";

await withPage(process.argv[2], async (page) => {
  const seen = new Set();
  const follow = (name) => page.getByRole("link", { name }).first().click();

  async function shows(...texts) {
    for (const text of texts) await page.locator("main", { hasText: text }).waitFor();
    await page.waitForLoadState();
    assert.equal(await page.evaluate(() => window.ran ?? document.querySelector("main script, main img")), null);
    seen.add(page.url());
  }

  await shows("1 open regression", HOSTILE, "warpwatch sweep add");

  // Triage, with the keyboard alone.
  await follow(/is 20.0% slower/);
  await shows("Unconfirmed", "toolkit 12.4 → 12.6");
  await page.getByLabel("State").focus();
  await page.keyboard.type("ack");
  await page.keyboard.press("Tab");
  await page.keyboard.type(`seen & ${HOSTILE}`);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await shows("Regression 1 acknowledged", `seen & ${HOSTILE}`);

  await follow(/window.ran/);
  await shows("Regression 1: +20.0%");
  assert.equal(await page.evaluate(() => Chart.getChart(document.querySelector("canvas")).data.datasets[0].data.length), 6);
  for (const minutes of [1, 5, 60, 3 * 1440, 5 * 1440, 365 * 1440]) {
    const labels = await page.evaluate((span) => {
      const chart = Chart.getChart(document.querySelector("canvas"));
      chart.options.scales.x.max = chart.options.scales.x.min + span;
      chart.update();
      return chart.scales.x.ticks.map(({ label }) => label);
    }, minutes * 60000);
    assert.ok(labels.length > 1 && new Set(labels).size === labels.length, `over ${minutes} minutes: ${labels}`);
  }

  // A filter is in the address, and so holds for whoever is sent it.
  await follow("Matrix");
  await shows("1 worse", "▲ +20.0%");
  await page.getByLabel("Base").selectOption("12.6");
  await page.getByLabel("Kernel", { exact: true }).fill("<script>");
  await page.getByRole("button", { name: "Show" }).click();
  await page.waitForURL(/base=12.6/);
  await page.goto(page.url());
  await shows("1 row", "▼ -16.7%", "undecided");
  await follow(/undecided/);
  await shows("From 12.6 to 12.4", "1 faster");
  await follow("Kernels");
  await shows("steady", HOSTILE);
  await follow("Regressions");
  await shows("acknowledged");

  // A job says why it waits, and its page follows it to its end unasked.
  await follow("Workers");
  await shows("GPU-gpu is in use by another program");
  await follow("Jobs");
  await shows("job 1");
  await follow("job 1");
  await shows("waiting for a free GPU; one of gpu is in use");
  execFileSync("rm", ["gpu/busy"]);
  await shows("finished", "1 slower");
  await page.getByText("and their logs").click();
  await page.getByRole("link", { name: "log", exact: true }).last().click();
  await shows(HOSTILE, "recording 12.6-slow");
  await follow("job 1");
  await follow("walk");
  await shows("Samples", "-DSLOW");
  await follow("job 1");
  await page.getByRole("button", { name: "Find the cause" }).click();
  await shows("the flags are responsible", "SASS side by side");
  const bundle = await page.request.get(await page.getByRole("link", { name: "with your source" }).getAttribute("href"));
  writeFileSync("bundle.tar.gz", await bundle.body());
  assert.match(execFileSync("tar", ["tf", "bundle.tar.gz"]).toString(), /reproduce.sh/);

  await page.setViewportSize({ width: 380, height: 700 });
  await page.emulateMedia({ colorScheme: "dark" });
  for (const address of seen) {
    await page.goto(address);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${address} is too wide`);
  }
});
