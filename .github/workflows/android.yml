# Runs the example suite on Android emulators: the oldest Android that the runtime supports, and a
# recent one. The runner is built on first use, as it is for a user.
name: android

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  emulator:
    strategy:
      fail-fast: false
      matrix:
        api-level: [24, 35]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      RUSTUP_TOOLCHAIN: stable
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal --target x86_64-linux-android
      - run: cargo build --locked --bin bench
      - name: Let the emulator use KVM
        run: sudo chmod 666 /dev/kvm
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: ${{ matrix.api-level }}
          arch: x86_64
          ram-size: 4096M
          # An emulator has no OpenCL, and its sensors are not real.
          script: |
            target/debug/bench doctor --device emulator-5554
            target/debug/bench run --device emulator-5554 --engine builtin --accelerator cpu --repeats 2 --cool-limit 0 --records emulator
            target/debug/bench validate emulator
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: records-api-${{ matrix.api-level }}
          path: emulator
