# Copy this to .github/workflows/ and keep the job that you want. The variable WARPWATCH_ARCHIVE is
# where you keep the archive that scripts/portable makes.
name: kernels
on: pull_request

permissions:
  contents: read
  pull-requests: write

env:
  BASE: ${{ github.event.pull_request.base.sha }}

jobs:
  # Needs no GPU. It fails on new spills, lost occupancy and the like, and on a broken budget.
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

  # Times both revisions on the farm's GPUs. The secret is a submitter's token.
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
      # A new one each time: --edit-last would overwrite the comment of any other workflow.
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          if [ -s "$RUNNER_TEMP/report.md" ]; then
            gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/report.md"
          fi
