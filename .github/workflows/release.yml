# Releases the version in Cargo.toml. The tag is put on a commit that adds the binaries' checksums to this one, so that
# pinning the Action pins its binary.
name: Release

on:
  workflow_dispatch:

permissions: {}

concurrency:
  group: release

jobs:
  build:
    name: build for ${{ matrix.machine }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read # the checkout
    strategy:
      matrix:
        include:
          - { machine: x86_64, runner: ubuntu-24.04 }
          - { machine: aarch64, runner: ubuntu-24.04-arm }
    env:
      MACHINE: ${{ matrix.machine }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build a static binary
        run: .ci/static-build "dist/fumehood-$MACHINE-linux"
      - name: Build the image, and catch the example in it
        run: |
          "dist/fumehood-$MACHINE-linux" image build --no-microvm --hands "dist/fumehood-$MACHINE-linux"
          status=0
          "dist/fumehood-$MACHINE-linux" review examples/stolen-key --backend container || status=$?
          test "$status" = 1
          docker save localhost/fumehood/default | zstd -T0 -10 -o "dist/fumehood-$MACHINE-image.tar.zst"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: dist-${{ matrix.machine }}
          path: dist
          if-no-files-found: error

  release:
    name: release
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: release
    permissions:
      contents: write # the tag and the release
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: dist-*
          merge-multiple: true
          path: ${{ runner.temp }}/dist
      - name: Tag and publish
        run: .ci/release "$RUNNER_TEMP/dist"
        env:
          GH_TOKEN: ${{ github.token }}
