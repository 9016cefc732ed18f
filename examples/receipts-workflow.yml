# Copy to .github/workflows/, and replace YOUR-ORG/calibsite with your copy of this repository.
# docs/guides/receipts.md lists the variables, secrets and repository settings that it needs.
name: Receipts

on:
  push:
    branches: [main]
  pull_request:
    branches: [main]

permissions:
  contents: read

# One run at a time for main and for each pull request, so that claims are recorded in merge order
# and the latest push decides auto-merge.
concurrency: receipts-${{ github.ref }}

jobs:
  score:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    # Holds the scorer's key. Allow only main to use it, since a pull request can edit this file.
    environment: calibsite-scorer
    steps:
      - uses: actions/checkout@v5
        with:
          ref: main
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install what the receipts' commands need
        run: pip install pytest
      - uses: YOUR-ORG/calibsite@main
        with:
          mode: score
          agent: coder
          url: ${{ vars.CALIBSITE_URL }}
          key: ${{ secrets.CALIBSITE_SCORER_KEY }}

  gate:
    # The record is the agent's, so it must not merge anyone else's work. A fork's run has no secrets.
    if: >-
      github.event_name == 'pull_request' &&
      github.event.pull_request.user.login == vars.AGENT_LOGIN &&
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    outputs:
      eligible: ${{ steps.gate.outputs.eligible }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - id: gate
        uses: YOUR-ORG/calibsite@main
        with:
          mode: gate
          agent: coder
          url: ${{ vars.CALIBSITE_URL }}
          key: ${{ secrets.CALIBSITE_READ_KEY }}
          enforce: false

  # Make this a required check, so that no push can merge before this job has run for it.
  auto-merge:
    needs: gate
    # Also runs when the gate failed or was cancelled, to undo what an earlier push turned on.
    if: always() && needs.gate.result != 'skipped'
    runs-on: ubuntu-latest
    steps:
      - name: Turn auto-merge on or off
        run: |
          if [ "$ELIGIBLE" = true ]; then
            gh pr merge --auto --squash --match-head-commit "$COMMIT" "$PULL_REQUEST"
          else
            enabled=$(gh pr view "$PULL_REQUEST" --json autoMergeRequest --jq '.autoMergeRequest != null')
            [ "$enabled" = false ] || gh pr merge --disable-auto "$PULL_REQUEST"
          fi
        env:
          ELIGIBLE: ${{ needs.gate.outputs.eligible }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
          # A merge made with the workflow's own token starts no workflow, and would go unscored.
          GH_TOKEN: ${{ secrets.MERGE_TOKEN }}
