# Copy this file to .github/workflows/ and keep the job that you want. Set the variable
# WARPWATCH_ARCHIVE to the URL of the archive that scripts/portable builds.
name: kernels
on: pull_request

permissions:
  contents: read
  pull-requests: write

env:
  BASE: ${{ github.event.pull_request.base.sha }}

jobs:
  # This job needs no GPU. It fails on findings such as new spills or lost occupancy, and when a
  # kernel exceeds a resource budget.
  compile-only:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Install warpwatch
        env:
          ARCHIVE: ${{ vars.WARPWATCH_ARCHIVE }}
        run: |
          curl -fsSL "$ARCHIVE" | tar -xJ -C "$RUNNER_TEMP"
          echo "$RUNNER_TEMP/warpwatch/bin" >>"$GITHUB_PATH"
      - run: warpwatch toolkit add 12.6 --for .
      - run: warpwatch submit . --rev "$BASE,HEAD" --toolkit 12.6 --arch sm_90 --no-run --format markdown >>"$GITHUB_STEP_SUMMARY"

  # This job times both revisions on the farm's GPUs. WARPWATCH_TOKEN must have the submitter role.
  farm:
    runs-on: ubuntu-24.04
    env:
      WARPWATCH_SERVER: ${{ vars.WARPWATCH_SERVER }}
      WARPWATCH_TOKEN: ${{ secrets.WARPWATCH_TOKEN }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Install warpwatch
        env:
          ARCHIVE: ${{ vars.WARPWATCH_ARCHIVE }}
        run: |
          curl -fsSL "$ARCHIVE" | tar -xJ -C "$RUNNER_TEMP"
          echo "$RUNNER_TEMP/warpwatch/bin" >>"$GITHUB_PATH"
      - run: warpwatch submit . --rev "$BASE,HEAD" --toolkit 12.6 --format markdown >"$RUNNER_TEMP/report.md"
      # Each run posts a new comment, because --edit-last could overwrite another workflow's comment.
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          if [ -s "$RUNNER_TEMP/report.md" ]; then
            gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/report.md"
          fi
