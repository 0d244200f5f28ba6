#!/bin/bash
# Each folder holds a manifest. One that cannot be built gets no cache, and its task's log will say why.
cp -r /opt/benchseal/cache/cargo /tmp/.cargo
for folder in */; do
    (cd "$folder" && mkdir src && touch src/lib.rs && cargo test --no-run) || true
done
