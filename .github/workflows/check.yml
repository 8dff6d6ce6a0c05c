# This job runs a stranger's code, so it uses `pull_request`, no secrets and a read-only token.
name: check

on:
  pull_request:
    paths: ["entries/**"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # the merge commit, and the base branch as its first parent
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make install
      - run: .ci/check-changed HEAD^
