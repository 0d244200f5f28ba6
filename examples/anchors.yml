# Copy this to .github/workflows/anchors.yml in the repository that holds benchseal.toml and your anchors.
# To change a task on purpose, end a commit message with the line "Accept-Anchor: TASK".
name: Anchors

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: anchors-${{ github.ref }}
  cancel-in-progress: true

jobs:
  anchors:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # for the base commit, and the diffs of layers
          persist-credentials: false # the agent runs without a sandbox
      # HEAD merges the pull request into its base. The event's base.sha can be an older commit.
      - run: echo "BASE=$(git rev-parse 'HEAD^1')" >>"$GITHUB_ENV"
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install benchseal
        run: pip install "benchseal[run] @ ${BENCHSEAL_URL:?set this repository variable}"
        env:
          BENCHSEAL_URL: ${{ vars.BENCHSEAL_URL }}
      # Install your agent here, and give its API key to the two steps that run anchors.

      - id: cached
        uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/baseline
          key: anchors-${{ env.BASE }}
      - name: Run the baseline
        id: baseline
        if: steps.cached.outputs.cache-hit != 'true'
        continue-on-error: true # the comment says why it stopped
        run: |
          git worktree add --detach "$RUNNER_TEMP/base" "$BASE"
          cd "$RUNNER_TEMP/base"
          benchseal run anchors --out "$RUNNER_TEMP/baseline"
      - if: steps.baseline.outcome == 'success'
        uses: actions/cache/save@v5
        with:
          path: ${{ runner.temp }}/baseline
          key: anchors-${{ env.BASE }}

      - name: Run the pull request
        continue-on-error: true
        run: benchseal run anchors --out "$RUNNER_TEMP/change"

      - name: Compare
        run: |
          accept=()
          while read -r name; do
            if [ -n "$name" ]; then accept+=(--accept "$name"); fi
          done < <(git log --format='%(trailers:key=Accept-Anchor,valueonly)' "$BASE..HEAD")
          report="$RUNNER_TEMP/report.md"
          code=0
          benchseal compare "$RUNNER_TEMP/baseline" "$RUNNER_TEMP/change" \
            --fail-on-regression --markdown "${accept[@]}" >"$report" || code=$?
          if [ ! -s "$report" ]; then
            echo "### Not judged: the anchors could not run. See the job's log." >"$report"
          fi
          tee -a "$GITHUB_STEP_SUMMARY" <"$report"
          exit "$code" # 1 for a regression, 2 for work that was not judged

      - name: Comment
        # A fork's token cannot comment. Its report is in the job's summary.
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        run: |
          head -c 60000 "$RUNNER_TEMP/report.md" |
            gh pr comment "$NUMBER" --edit-last --create-if-none --body-file -
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: anchors
          path: ${{ runner.temp }}/change
