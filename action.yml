name: Calibsite receipts
description: Score a coding agent's receipts, gate its pull request on its record, or compare two versions.

inputs:
  mode:
    description: "`score` runs the repository's code, so use it only after merge. `gate` and `compare` run none."
    required: true
  url:
    description: The Calibsite server.
    required: true
  key:
    description: A scorer's key for `score`; a key that can only read for `gate` and `compare`.
    required: true
  agent:
    description: The agent that wrote the receipts, or whose versions are compared.
    required: true
  version:
    description: For `score` and `gate`, the agent's version. `gate` then uses that version's own record.
    default: ""
  receipts:
    description: Where the receipts are. One pattern a line.
    default: receipts/*.md
  ref:
    description: What counts as merged.
    default: origin/main
  timeout:
    description: For `score`, the seconds that each command may take. For `compare`, that the server may.
    default: "180"
  rescore:
    description: For `score`, whether to run receipts that are already scored.
    default: "false"
  class:
    description: For `gate`, a class that must be eligible, besides those of the pull request's receipts. For `compare`, the only class to compare.
    default: ""
  enforce:
    description: For `gate` and `compare`, whether a closed gate or a failed comparison fails the step.
    default: "true"
  baseline:
    description: For `compare`, the version to compare against.
    default: ""
  candidate:
    description: For `compare`, the version to judge.
    default: ""
  fail-on:
    description: For `compare`, `worse` fails a clear regression, and `unproven` all but better or equivalent.
    default: worse
  margin:
    description: For `compare`, the change in hold rate or Brier that is still equivalent.
    default: "0.02"

outputs:
  eligible:
    description: For `gate`, `true` or `false`.
    value: ${{ steps.calibsite.outputs.eligible }}
  verdict:
    description: For `compare`, `better`, `worse`, `mixed`, `equivalent` or `inconclusive`. Empty if it could not ask.
    value: ${{ steps.calibsite.outputs.verdict }}
  passed:
    description: For `compare`, `true` or `false`.
    value: ${{ steps.calibsite.outputs.passed }}

runs:
  using: composite
  steps:
    # A separate environment leaves the project's packages unchanged. -P keeps the checkout off sys.path,
    # where a pull request could put a module of the same name.
    - name: Install the client
      shell: bash
      run: |
        python3 -P -m venv "$RUNNER_TEMP/calibsite"
        "$RUNNER_TEMP/calibsite/bin/python" -P -m pip install --quiet "$GITHUB_ACTION_PATH/client"
    - name: Score, gate or compare
      id: calibsite
      shell: bash
      env:
        CALIBSITE_URL: ${{ inputs.url }}
        CALIBSITE_KEY: ${{ inputs.key }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_RECEIPTS: ${{ inputs.receipts }}
        INPUT_REF: ${{ inputs.ref }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_RESCORE: ${{ inputs.rescore }}
        INPUT_CLASS: ${{ inputs.class }}
        INPUT_ENFORCE: ${{ inputs.enforce }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_CANDIDATE: ${{ inputs.candidate }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_MARGIN: ${{ inputs.margin }}
      run: exec "$RUNNER_TEMP/calibsite/bin/python" -P -m calibsite_client.cli.action
