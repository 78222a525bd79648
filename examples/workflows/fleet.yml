# Reviews every target of `vendors.txt` each week, in four shards, and keeps one overview of them all. It says what is
# new since the last run that left one.
name: fumehood fleet

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: fumehood-fleet

env:
  # Put a release's binary and its checksum here.
  BINARY_URL: https://github.com/OWNER/fumehood/releases/download/v0.1.0/fumehood-x86_64-linux
  BINARY_SHA256: "0000000000000000000000000000000000000000000000000000000000000000"

jobs:
  shard:
    name: shard ${{ matrix.index }}
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    permissions:
      contents: read # the list and the policy
    strategy:
      fail-fast: false
      matrix:
        index: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Get fumehood, and allow user namespaces
        run: |
          curl --fail --silent --show-error --location --output fumehood "$BINARY_URL"
          sha256sum --check <<<"$BINARY_SHA256  fumehood"
          chmod +x fumehood
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # Exit codes 1 and 3 are verdicts, which the merge gives again.
      - name: Review
        env:
          INDEX: ${{ matrix.index }}
          COUNT: ${{ strategy.job-total }}
        run: |
          ./fumehood fleet vendors.txt --policy policy.toml --shard "$INDEX/$COUNT" --out shard || [[ $? == [13] ]]
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: shard-${{ matrix.index }}
          path: shard
          retention-days: 1

  merge:
    name: merge
    needs: shard
    if: ${{ !cancelled() }} # it names a shard that is missing
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      actions: read # the last overview
    steps:
      - name: Get fumehood
        run: |
          curl --fail --silent --show-error --location --output fumehood "$BINARY_URL"
          sha256sum --check <<<"$BINARY_SHA256  fumehood"
          chmod +x fumehood
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: shard-*
          path: shards
      - name: Merge
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          for run in $(gh run list --workflow fleet.yml --status completed --limit 5 --json databaseId --jq '.[].databaseId'); do
            if gh run download "$run" --name fleet --dir previous; then
              export FUMEHOOD_PREVIOUS=previous
              break
            fi
          done
          ./fumehood fleet --merge shards/* --out fleet
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: ${{ !cancelled() }}
        with:
          name: fleet
          path: fleet
