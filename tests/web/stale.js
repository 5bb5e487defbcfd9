// node stale.js LINK: holds pages open while the farm changes under them. The link signs in "ada",
// and regression 1 is open until ./recover has run.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { withPage } from "./browser.js";

const run = (script) => execFileSync("sh", ["-c", script]).toString().trim();

await withPage(process.argv[2], async (page) => {
  const shows = (text, where = "main") => page.locator(where, { hasText: text }).waitFor();
  const save = () => page.getByRole("button", { name: "Save" }).click();
  async function signIn(name) {
    await page.getByLabel("Or paste a token").fill(run(`warpwatch token create ${name} --role submitter`));
    await page.getByRole("button", { name: "Sign in" }).click();
    await shows(`${name} (submitter)`, "header");
  }
  async function assertPollingHasStopped(tab) {
    await assert.rejects(tab.waitForRequest(/workers/, { timeout: 3000 }), /Timeout/);
  }

  // An old tab cannot acknowledge what has closed.
  await page.goto("/regressions/1");
  await shows("ada (submitter)", "header");
  run("sh recover");
  await page.getByLabel("State").selectOption("acknowledged");
  await page.getByLabel("Note").fill("from an old tab");
  await save();
  await shows("was not marked as acknowledged");
  await shows("Regression 1 fixed");

  // A note that is sent twice is stored once.
  await page.getByLabel("Note").fill("from an old tab");
  await Promise.all([page.waitForURL(/regressions\/1#/), save()]);
  assert.equal(await page.locator(".note", { hasText: "from an old tab" }).count(), 1);

  // A live page says when it is not.
  const live = await page.context().newPage();
  await live.goto("/workers");
  await live.evaluate(() => getSelection().selectAllChildren(document.querySelector("h1")));
  await live.locator("#notice", { hasText: "while text is selected" }).waitFor();
  await live.evaluate(() => getSelection().removeAllRanges());
  run("warpwatch token revoke ada");
  await live.locator("#notice", { hasText: "You were signed out" }).waitFor();
  await assertPollingHasStopped(live);
  assert.doesNotMatch(run("warpwatch audit"), /ListWorkers/);

  // A note outlasts the end of the sign-in.
  await page.getByLabel("Note").fill("é".repeat(6000));
  await save();
  await shows("Your note was not saved");
  await signIn("bob");
  await save();
  await shows("é".repeat(6000), ".events");

  await page.getByRole("button", { name: "Sign out" }).click();
  await shows("Or paste a token");
  await signIn("cy");
  await page.goto("/workers");
  run("kill $SERVER_PID");
  await shows("The farm does not answer", "#notice");
  await assertPollingHasStopped(page);
});
