# Redoes the review from the default branch, where the author of a pull request can change nothing, and publishes it
# for forks too. It uses nothing that the earlier run made. trigger.yml starts it.
#
# Any workflow, a fork's too, can make a check named `fumehood`. So publish as a GitHub App of your own that can write
# checks, pull requests and code scanning alerts, and require the check from that App. Keep its client id and key in the
# environment `fumehood`, and limit that to the default branch.
name: fumehood

on: # zizmor: ignore[dangerous-triggers] The foreign code runs only in a cell, in a job that cannot write.
  workflow_run:
    workflows: [fumehood trigger]
    types: [completed]
  push:
    branches: [main] # your default branch, whose review gives pull requests their cache and code scanning's baseline

permissions: {}

concurrency:
  group: fumehood-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch || github.ref }}
  cancel-in-progress: true

jobs:
  review:
    name: review
    if: >-
      github.event_name == 'push' ||
      github.event.workflow_run.event == 'pull_request' ||
      github.event.workflow_run.event == 'merge_group'
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read # the code and the policy
      pull-requests: read # the pull request and its comments
    outputs:
      verdict: ${{ steps.review.outputs.verdict }}
      pull-request: ${{ steps.review.outputs.pull-request }}
    steps:
      - uses: OWNER/fumehood@0000000000000000000000000000000000000000 # put the commit of a release here
        id: review
        with:
          publish: false

  publish:
    name: publish
    needs: review
    if: ${{ !cancelled() && needs.review.result != 'skipped' && needs.review.outputs.verdict != 'skipped' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: fumehood
    concurrency:
      group: fumehood-publish-${{ needs.review.outputs.pull-request || github.run_id }}
    permissions:
      contents: read # the policy
      pull-requests: write # the comment
      checks: write # the check and its annotations
      security-events: write # code scanning alerts
    steps:
      # A review that failed early left nothing, and is then published as not reviewed.
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true
        with:
          name: fumehood-report
          path: ${{ runner.temp }}/report
      - uses: actions/create-github-app-token@1b10c78c7865c340bc4f6099eb2f838309f1e8c3 # v3.1.1
        id: app
        if: vars.FUMEHOOD_CLIENT_ID != ''
        with:
          client-id: ${{ vars.FUMEHOOD_CLIENT_ID }}
          private-key: ${{ secrets.FUMEHOOD_PRIVATE_KEY }}
          permission-contents: read
          permission-pull-requests: write
          permission-checks: write
          permission-security-events: write
      - uses: OWNER/fumehood@0000000000000000000000000000000000000000 # put the commit of a release here
        with:
          report: ${{ runner.temp }}/report
          token: ${{ steps.app.outputs.token || github.token }}
