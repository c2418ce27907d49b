# Builds the wheels, and the runner for every platform that Google's runtime supports, and attaches
# them to a release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # In a container, so that the Linux builds need no newer glibc than Debian 12's.
          - { platform: linux-x86_64, os: ubuntu-24.04, container: "rust:1-bookworm" }
          - { platform: linux-arm64, os: ubuntu-24.04-arm, container: "rust:1-bookworm" }
          - { platform: macos-arm64, os: macos-latest }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    env:
      PLATFORM: ${{ matrix.platform }}
      RUSTUP_TOOLCHAIN: stable
    steps:
      - uses: actions/checkout@v4
      - if: matrix.container
        run: apt-get update && apt-get install -y python3-venv python3-pip
      - run: rustup toolchain install stable --profile minimal --target aarch64-linux-android,x86_64-linux-android
      - run: packaging/build-wheel
      - name: Measure a model with the installed wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/try"
          "$RUNNER_TEMP/try/bin/pip" install --no-index dist/*.whl
          cd "$RUNNER_TEMP"
          try/bin/bench run "$GITHUB_WORKSPACE/examples/models/conv_f32.tflite" --accelerator cpu
      - name: Build the runner for boards and Macs of this platform
        run: |
          cargo build --release --locked --no-default-features --bin bench-runner
          cp target/release/bench-runner "dist/bench-runner-$PLATFORM"
      - name: Check the wheel's Android runners for API 24 and 16 KiB pages, and publish them too
        if: matrix.platform == 'linux-x86_64'
        run: |
          for android in android-arm64 android-x86_64; do
            cp "$RUNNER_TEMP"/try/share/bench/runners/*/"$android/bench-runner" "dist/bench-runner-$android"
            .ci/check-android-runner "dist/bench-runner-$android"
          done
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum bench-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes bench-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
