# Reviews each pull request and the default branch, and needs no secret. A fork's run has a token that cannot write, so
# its result is this job's status, summary and annotations. The author can change this file in the pull request: see
# tamper-proof.yml.
name: fumehood

on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # an edit can change the base
  merge_group:
  push:
    branches: [main] # your default branch, whose review gives pull requests their cache and code scanning's baseline

permissions: {}

concurrency:
  group: fumehood-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: true

jobs:
  review:
    name: review
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read # the code and the policy
      pull-requests: write # the comment
      checks: write # the check and its annotations
      security-events: write # code scanning alerts
    steps:
      - uses: OWNER/fumehood@0000000000000000000000000000000000000000 # put the commit of a release here
