# Copy to .github/workflows/ beside nightly.yml. It reads the nightly's store, and saves nothing to it.
name: evalbisect check

on: pull_request

permissions:
  contents: read

concurrency:
  group: evalbisect-check-${{ github.ref }}
  cancel-in-progress: true

env:
  EVALBISECT_STORE: evalbisect-store

jobs:
  check:
    # A fork's code must not reach your own runners unread.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 102 # So that last night's runs can stand in for the base.
      - uses: actions/cache/restore@v4
        with:
          path: ${{ env.EVALBISECT_STORE }}
          key: evalbisect-store-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: evalbisect-store-
      - name: Judge the pull request against its base
        run: exec evalbisect check ci/recipes/*.yaml --repo . --head HEAD --affected --time-budget 3h --html report/index.html --copy-logs
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: report
          overwrite: true
