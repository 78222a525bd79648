# Starts tamper-proof.yml. A pull request that breaks this file gets no check, and so cannot be merged.
name: fumehood trigger

on:
  pull_request:

permissions: {}

concurrency:
  group: fumehood-trigger-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  trigger:
    name: trigger
    runs-on: ubuntu-24.04
    timeout-minutes: 1
    steps:
      - run: "true"
