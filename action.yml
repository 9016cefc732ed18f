name: Calibsite receipts
description: Score a coding agent's receipts after merge, or gate its pull request on its record.

inputs:
  mode:
    description: "`score` runs the repository's code, so use it only after merge. `gate` runs none."
    required: true
  url:
    description: The Calibsite server.
    required: true
  key:
    description: A scorer's key for `score`; a key that can only read for `gate`.
    required: true
  agent:
    description: The agent that wrote the receipts.
    required: true
  receipts:
    description: Where the receipts are. One pattern a line.
    default: receipts/*.md
  ref:
    description: What counts as merged.
    default: origin/main
  timeout:
    description: For `score`, the seconds that each command may take.
    default: "180"
  rescore:
    description: For `score`, whether to run receipts that are already scored.
    default: "false"
  class:
    description: For `gate`, a class that must be eligible, besides those of the pull request's receipts.
    default: ""
  enforce:
    description: For `gate`, whether a closed gate fails the step.
    default: "true"

outputs:
  eligible:
    description: For `gate`, `true` or `false`.
    value: ${{ steps.calibsite.outputs.eligible }}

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
    - name: Score or gate
      id: calibsite
      shell: bash
      env:
        CALIBSITE_URL: ${{ inputs.url }}
        CALIBSITE_KEY: ${{ inputs.key }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_RECEIPTS: ${{ inputs.receipts }}
        INPUT_REF: ${{ inputs.ref }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_RESCORE: ${{ inputs.rescore }}
        INPUT_CLASS: ${{ inputs.class }}
        INPUT_ENFORCE: ${{ inputs.enforce }}
      run: exec "$RUNNER_TEMP/calibsite/bin/python" -P -m calibsite_client.cli.action
