#!/usr/bin/busybox sh
# shellcheck shell=dash
# The board's command `suites`. It shows each result as it comes, and then a table.
set -e
node --single-threaded /donky/hw/test/suites/count.mjs /donky/suites "$@" | tee /tmp/results.jsonl
node /donky/hw/payload/table.mjs /donky/suites/index.json /tmp/results.jsonl
