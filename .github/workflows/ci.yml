name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 2 * * *"

permissions: {}

concurrency:
  group: ci-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    name: checks
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    permissions:
      contents: read # the checkout
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0 # the API is compared with that of the last release
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # The checks start container engines of their own, as root, on Debian.
      - name: Run the checks, and at night the full ones
        env:
          TIER: ${{ github.event_name == 'schedule' && '--full' || '' }}
        run: |
          docker build --tag checks - <.ci/Containerfile
          docker run --rm --init --privileged --volume "$PWD:/src" --volume /var/tmp --workdir /src \
            --env CHECKED_ADVISORIES=https://api.osv.dev checks .ci/run ${TIER:+"$TIER"}
