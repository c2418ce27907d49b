# A device lab on GitHub Actions: a job for each device, then merge, gate, comment and publish.
# Copy it to .github/workflows/ of the repository that holds your bench.toml. See docs/ci-lab.md.
name: device lab

on:
  schedule:
    - cron: "0 2 * * *"
  pull_request:
  workflow_dispatch:

env:
  DEVICES: galaxy-s26,pixel-8a
  HF_TOKEN: ${{ secrets.HF_TOKEN }}

permissions:
  contents: read

# One run at a time may add to the history.
concurrency: device-lab-${{ github.ref }}

jobs:
  plan:
    # A fork's pull request would run a stranger's code on your machines.
    if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, bench]
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
      - id: plan
        run: matrix=$(bench plan --device "$DEVICES" --format github-matrix) && echo "matrix=$matrix" >>"$GITHUB_OUTPUT"

  measure:
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    # Label each runner with the devices that it has.
    runs-on: [self-hosted, bench, "${{ matrix.device }}"]
    env:
      DEVICE: ${{ matrix.device }}
      SHARD: ${{ matrix.shard || '1/1' }}
    steps:
      - uses: actions/checkout@v4
      - id: measure
        run: bench run --device "$DEVICE" --shard "$SHARD" --records shard
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ strategy.job-index }}
          path: shard/measurements
          overwrite: true

  merge:
    needs: [plan, measure]
    # Also after a finding or a lab fault: what was measured is kept.
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: [self-hosted, bench]
    permissions:
      contents: write
      pull-requests: write
    env:
      KEEP: ${{ github.event_name != 'pull_request' && github.ref_name == (github.event.repository.default_branch || github.ref_name) }}
    outputs:
      has-site: ${{ steps.site.outcome == 'success' }}
    steps:
      - uses: actions/checkout@v4
        with:
          ref: bench-records
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
          path: merged/measurements
      - id: merge
        run: bench import --refresh --records merged && bench validate merged
      - id: summary
        run: bench export --format markdown --records merged >comment.md && bench export --format junit --records merged >bench.xml
      - id: gate
        continue-on-error: true
        run: if [ -d records ]; then bench compare records merged --html comparison.html >gate.txt; fi
      - name: Add the gate's verdict to the summary
        run: |
          if [ -s gate.txt ]; then { echo; sed 's/^/    /' gate.txt; } >>comment.md; fi
          cat comment.md >>"$GITHUB_STEP_SUMMARY"
      - name: Comment
        if: github.event_name == 'pull_request'
        run: gh pr comment ${{ github.event.number }} --body-file comment.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
      - id: report
        run: bench import merged --records records && bench report --records records --out public
      - uses: actions/upload-artifact@v4
        with:
          name: results
          overwrite: true
          path: |
            merged
            bench.xml
            comparison.html
      - name: Keep the records
        if: env.KEEP == 'true'
        run: |
          git add records
          git -c user.name=bench -c user.email=bench@invalid commit -m "Add the records of run $GITHUB_RUN_ID"
          git push
      - id: site
        if: env.KEEP == 'true'
        uses: actions/upload-pages-artifact@v3
        with:
          path: public
      - name: Fail if the gate did
        if: steps.gate.outcome == 'failure'
        run: exit 1

  publish:
    needs: merge
    if: ${{ !cancelled() && needs.merge.outputs.has-site == 'true' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment: github-pages
    steps:
      - uses: actions/deploy-pages@v4
