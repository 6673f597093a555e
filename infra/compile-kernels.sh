#!/bin/sh
# Fills Numba's cache by training on a drawn corpus. Another kind of CPU compiles its own once.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python -m bowdist.corpus.synthetic "$scratch/corpus"
bowdist compare "$scratch/corpus" --out "$scratch/runs" --words 16 \
    --recipe bow --recipe cl-ditc-mining --recipe forest --recipe best
bowdist predict "$scratch"/runs/runs/bow-* "$scratch/corpus/blue_dots/000.jpg"
