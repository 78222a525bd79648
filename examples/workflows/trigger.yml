# Starts tamper-proof.yml. A pull request that breaks this file gets no check from the App, and so cannot be merged.
name: fumehood trigger

on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # an edit can change the base
  merge_group:

permissions: {}

concurrency:
  group: fumehood-trigger-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: true

jobs:
  trigger:
    name: trigger
    runs-on: ubuntu-24.04
    timeout-minutes: 1
    steps:
      - run: "true"
