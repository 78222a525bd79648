# Redoes the review from the default branch, where the author of a pull request can change nothing, and publishes it
# for forks too. It uses nothing that the earlier run made. trigger.yml starts it.
#
# Limit the environment `fumehood` to the default branch, and require the check `fumehood`. Any workflow can make a
# check of that name, so to rule out a forged one, keep a GitHub App's key in the environment, give the App's token as
# `token`, and require the check from that App.
name: fumehood

on: # zizmor: ignore[dangerous-triggers] The foreign code runs only in a cell, in a job that cannot write.
  workflow_run:
    workflows: [fumehood trigger]
    types: [completed]

permissions: {}

concurrency:
  group: fumehood-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}
  cancel-in-progress: true

jobs:
  review:
    name: review
    if: github.event.workflow_run.event == 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read # the code and the policy
      pull-requests: read # the pull request and its comments
    outputs:
      verdict: ${{ steps.review.outputs.verdict }}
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
      - uses: OWNER/fumehood@0000000000000000000000000000000000000000 # put the commit of a release here
        with:
          report: ${{ runner.temp }}/report
