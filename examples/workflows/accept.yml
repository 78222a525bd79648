# Reviews a pull request again when a maintainer accepts a finding, or takes that back, and updates the comment and the
# check. Give the Action the same inputs as in the workflow that reviews. tamper-proof.yml describes the environment.
name: fumehood accept

on: # zizmor: ignore[dangerous-triggers] Only a writer's comment starts a review, in a job that cannot write.
  issue_comment:
    types: [created, edited, deleted]

permissions: {}

# By comment, so that a stranger's cannot displace a maintainer's run.
concurrency:
  group: fumehood-accept-${{ github.event.issue.number }}-${{ github.event.comment.id }}

jobs:
  review:
    name: review
    if: >-
      github.event.issue.pull_request &&
      (startsWith(github.event.comment.body, '/fumehood accept') ||
      startsWith(github.event.changes.body.from, '/fumehood accept'))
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
