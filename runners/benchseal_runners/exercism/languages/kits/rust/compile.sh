#!/bin/bash
# Stands before each call of rustc. A vendored crate comes from the cache if its arguments match.
# Cargo does not notice, so it prints what it always does.

# An incremental build splits even one small file into hundreds of objects. Unoptimised, one holds the same code.
[[ $* == *opt-level=* ]] || set -- "${@/#incremental=*/codegen-units=1}"

[[ $CARGO_MANIFEST_DIR == /opt/benchseal/libraries/* && $* =~ extra-filename=(-[0-9a-f]+).*--out-dir\ ([^ ]+) ]] ||
    exec "$@"
suffix=${BASH_REMATCH[1]} out=${BASH_REMATCH[2]}
task=${out%/target/debug/*}
key=$(printf '%s\n' "${@//"$task"/@TASK@}" | b2sum -l 128)
cached=/opt/benchseal/seeded/${key%% *}

if [[ -d $cached ]]; then
    cp "$cached"/*"$suffix"* "$out" && sed -i "s|@TASK@|$task|g" "$out"/*"$suffix".d &&
        sed "s|@TASK@|$task|g" "$cached/messages" >&2
elif [[ -w /opt/benchseal/seeded ]]; then
    "$@" 2> "/tmp/messages$$" || exit
    mkdir "$cached" && cp "$out"/*"$suffix"* "$cached" && cp "/tmp/messages$$" "$cached/messages" &&
        sed -i "s|$task|@TASK@|g" "$cached/messages" "$cached"/*.d
else
    exec "$@"
fi
