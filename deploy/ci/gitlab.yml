# Copy the job that you want into .gitlab-ci.yml. Set the variable WARPWATCH_ARCHIVE to the URL of
# the archive that scripts/portable builds.
.warpwatch:
  image: buildpack-deps:bookworm
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: 0
  before_script:
    - tools=$(mktemp -d)
    - curl -fsSL "$WARPWATCH_ARCHIVE" | tar -xJ -C "$tools"
    - export PATH="$tools/warpwatch/bin:$PATH"
  artifacts:
    when: always
    reports:
      junit: warpwatch.xml

# This job needs no GPU. It fails on findings such as new spills or lost occupancy, and when a
# kernel exceeds a resource budget.
compile-only:
  extends: .warpwatch
  script:
    - unset WARPWATCH_SERVER
    - warpwatch toolkit add 12.6 --for .
    - warpwatch submit . --rev "$CI_MERGE_REQUEST_DIFF_BASE_SHA,HEAD" --toolkit 12.6 --arch sm_90 --no-run --format junit >warpwatch.xml

# This job times both revisions on the farm's GPUs. Set WARPWATCH_SERVER, and set WARPWATCH_TOKEN, as
# a masked variable, to a token with the submitter role.
farm:
  extends: .warpwatch
  script:
    - warpwatch submit . --rev "$CI_MERGE_REQUEST_DIFF_BASE_SHA,HEAD" --toolkit 12.6 --format junit >warpwatch.xml
