# The linters and all tests. The phone rig needs Debian 12, and namespaces of its own.
name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: rust:1-bookworm
      options: --privileged
    steps:
      - run: apt-get update -qq && apt-get install -y -qq bzip2 python3-pip python3-venv
      - run: rustup component add clippy rustfmt
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: .ci/run
