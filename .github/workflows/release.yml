# Builds bench-runner for every platform that Google's runtime supports, and attaches the builds to a release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  runner:
    strategy:
      fail-fast: false
      matrix:
        include:
          # An older Ubuntu, so that the Linux builds also start with Debian 12's glibc.
          - { platform: android-arm64, target: aarch64-linux-android, os: ubuntu-22.04 }
          - { platform: android-x86_64, target: x86_64-linux-android, os: ubuntu-22.04 }
          - { platform: linux-x86_64, target: x86_64-unknown-linux-gnu, os: ubuntu-22.04 }
          - { platform: linux-arm64, target: aarch64-unknown-linux-gnu, os: ubuntu-22.04-arm }
          - { platform: macos-arm64, target: aarch64-apple-darwin, os: macos-latest }
    runs-on: ${{ matrix.os }}
    env:
      PLATFORM: ${{ matrix.platform }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal --target "$TARGET"
      - name: Link with the NDK, for the oldest Android that the runtime supports
        if: startsWith(matrix.platform, 'android')
        run: |
          variable=CARGO_TARGET_$(echo "$TARGET" | tr 'a-z-' 'A-Z_')_LINKER
          echo "$variable=$ANDROID_NDK_HOME/toolchains/llvm/prebuilt/linux-x86_64/bin/${TARGET}23-clang" >>"$GITHUB_ENV"
      - run: cargo +stable build --release --locked --no-default-features --bin bench-runner --target "$TARGET"
      - run: cp "target/$TARGET/release/bench-runner" "bench-runner-$PLATFORM"
      - uses: actions/upload-artifact@v4
        with:
          name: bench-runner-${{ matrix.platform }}
          path: bench-runner-${{ matrix.platform }}
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: runner
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum bench-runner-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes bench-runner-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
