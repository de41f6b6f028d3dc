# Copy to .github/workflows/ in the engine's repository, and change the recipes, the shards and the runner's
# labels. The runners need evalbisect on the PATH.
#
# Each shard starts from last night's store and hands on only what it added. The last job adds those parts to
# the store and saves it, however the night went: the runs of a red night are what the next bisect starts from.
name: evalbisect nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two nights at once would each save a store that lacks the other's runs.
concurrency: evalbisect-nightly

env:
  EVALBISECT_STORE: evalbisect-store

jobs:
  nightly:
    runs-on: [self-hosted, linux]
    timeout-minutes: 480
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    outputs:
      restored: ${{ steps.restore.outputs.cache-matched-key }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # --bisect needs the history.
      - id: restore
        uses: actions/cache/restore@v4
        with:
          path: ${{ env.EVALBISECT_STORE }}
          key: evalbisect-store-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: evalbisect-store-
      - name: Mark what the store held before tonight
        run: mkdir -p "$EVALBISECT_STORE" && touch "$RUNNER_TEMP/restored"
      - name: Run the matrix
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        # With exec, the signal that cancels a job reaches evalbisect, which then stops its servers.
        run: exec evalbisect nightly ci/recipes/*.yaml --repo . --shard "$SHARD" --time-budget 6h --bisect
      - name: Pack what tonight added
        if: always()
        env:
          PART: tonight-${{ matrix.shard }}.tar.gz
        run: |
          find "$EVALBISECT_STORE" -path "$EVALBISECT_STORE/workspace" -prune -o \
            -type f ! -name 'index.sqlite*' -newer "$RUNNER_TEMP/restored" -print0 | tar -czf "$PART" --null -T -
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: tonight-${{ matrix.shard }}
          path: tonight-${{ matrix.shard }}.tar.gz
          overwrite: true

  keep:
    needs: nightly
    if: always()
    runs-on: [self-hosted, linux]
    steps:
      - name: Clear what an earlier job left on this runner
        run: rm -rf "$EVALBISECT_STORE" parts
      - uses: actions/cache/restore@v4
        with:
          path: ${{ env.EVALBISECT_STORE }}
          key: evalbisect-store-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: evalbisect-store-
          # A restore that fails must not replace the history with one night.
          fail-on-cache-miss: ${{ needs.nightly.outputs.restored != '' }}
      - uses: actions/download-artifact@v5
        with:
          pattern: tonight-*
          path: parts
          merge-multiple: true
      - name: Add tonight to the store
        run: for part in parts/*.tar.gz; do tar -xzf "$part"; done
      - name: Remove old runs, but no baseline
        run: evalbisect prune --older-than 30d
      - uses: actions/cache/save@v4
        with:
          path: ${{ env.EVALBISECT_STORE }}
          key: evalbisect-store-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Report on the whole matrix
        run: evalbisect report --since 20h --html report/index.html --copy-logs --junit report/junit.xml
      - uses: actions/upload-artifact@v4
        with:
          name: report
          path: report
          overwrite: true
