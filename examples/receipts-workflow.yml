# Copy to .github/workflows/, and replace YOUR-ORG/calibsite with your copy of this repository.
name: Receipts

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  score:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    # One at a time, so that claims are recorded in the order they were merged.
    concurrency: score-receipts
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
    if: github.event_name == 'pull_request'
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

  auto-merge:
    needs: gate
    # The record is the agent's, so it must not merge anyone else's work.
    if: needs.gate.outputs.eligible == 'true' && github.event.pull_request.user.login == vars.AGENT_LOGIN
    runs-on: ubuntu-latest
    steps:
      - run: gh pr merge --auto --squash --match-head-commit "$COMMIT" "$PULL_REQUEST"
        env:
          COMMIT: ${{ github.event.pull_request.head.sha }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
          # A merge made with the workflow's own token starts no workflow, and would go unscored.
          GH_TOKEN: ${{ secrets.MERGE_TOKEN }}
