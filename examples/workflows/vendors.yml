# Reviews other people's repositories and packages each week. Each gets a summary and an artifact, and nothing is
# written to them.
name: fumehood vendors

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: fumehood-vendors

jobs:
  review:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read # the policy
    strategy:
      fail-fast: false
      max-parallel: 8
      matrix:
        include:
          - name: firmware
            target: https://git.example.test/vendor/firmware.git
          - name: sdk
            target: https://git.example.test/vendor/sdk.git
            rev: stable
            base: v2.1.0
          - name: client
            target: pkg:npm/NAME
    steps:
      - uses: OWNER/fumehood@0000000000000000000000000000000000000000 # put the commit of a release here
        with:
          target: ${{ matrix.target }}
          rev: ${{ matrix.rev }}
          base: ${{ matrix.base }}
          artifact: ${{ matrix.name }}
