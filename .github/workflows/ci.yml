name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container:
      # .ci/run installs Debian's packages, and the full-disk test mounts a tmpfs.
      image: python:3.11-bookworm
      options: --privileged --init
    env:
      # The project holds no copy of the public data sets, so the tests that read them skip.
      CALIBSITE_TEST_SHARED: ""
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the install checks clone this checkout
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --system --add safe.directory '*'
      - run: bash .ci/run
