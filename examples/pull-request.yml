# Copy this to .github/workflows/, and put the owner and a commit of your copy of this project into `uses`.
name: Review
on: pull_request

permissions:
  contents: read
  pull-requests: write
  security-events: write

jobs:
  refute:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      # With the store kept, a later push pays only for what it changed.
      - uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/council/store
          key: council-${{ github.event.number }}-${{ github.run_id }}
          restore-keys: council-${{ github.event.number }}-
      - id: council
        uses: OWNER/council-orchestrator@COMMIT
        with:
          max-cost: "5"
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: ${{ runner.temp }}/council/store
          key: council-${{ github.event.number }}-${{ github.run_id }}
      - if: always() && steps.council.outputs.sarif
        uses: github/codeql-action/upload-sarif@v3
        with:
          sarif_file: ${{ steps.council.outputs.sarif }}
          ref: refs/pull/${{ github.event.number }}/head
          sha: ${{ github.event.pull_request.head.sha }}
