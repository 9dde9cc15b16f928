name: Council review
description: Have finders read a pull request, and skeptics try to disprove what they find.

inputs:
  findings:
    description: A SARIF, JSON or YAML file of findings to test. With none, finders look.
    default: ""
  models:
    description: The pool, with commas. The default is that of the providers whose keys are set.
    default: ""
  max-cost:
    description: The most that one review may cost, in US dollars.
    default: "5"
  strict:
    description: Whether to fail also where a seat was lost, a file went unread or a finding untested.
    default: "true"
  arguments:
    description: More arguments for `council refute`, one to a line.
    default: ""
  token:
    description: Posts the review, and needs write access to pull requests. With none, nothing is posted.
    default: ${{ github.token }}

outputs:
  sarif:
    description: A file of the findings that stand, for code scanning.
    value: ${{ steps.review.outputs.sarif }}

runs:
  using: composite
  steps:
    # Python starts outside the checkout, so that no module of the pull request is imported.
    - shell: bash
      working-directory: ${{ runner.temp }}
      run: |
        python3 -m venv council-venv
        council-venv/bin/pip install --quiet -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - id: review
      shell: bash
      env:
        COUNCIL: ${{ runner.temp }}/council-venv/bin/council
        NUMBER: ${{ github.event.pull_request.number }}
        BASE: ${{ github.event.pull_request.base.sha }}
        FINDINGS: ${{ inputs.findings }}
        MODELS: ${{ inputs.models }}
        MAX_COST: ${{ inputs.max-cost }}
        STRICT: ${{ inputs.strict }}
        ARGUMENTS: ${{ inputs.arguments }}
        REVIEW_TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/scripts/review_pull_request.sh"
