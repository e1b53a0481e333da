#!/usr/bin/env bash
# Cargo's RUSTC_WORKSPACE_WRAPPER: adds libFuzzer's coverage counters to this project's crates alone.
# Cargo keeps the results apart from the ordinary ones, and builds no dependency a second time.
exec "$@" \
    -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares
