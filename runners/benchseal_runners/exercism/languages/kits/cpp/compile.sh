#!/bin/bash
# Stands before each call of the compiler. Catch2's main comes from the cache if its source and flags match.
main=${*: -1}
[[ $main == /work/*/test/tests-main.cpp ]] || exec "$@"

flags=()
while (($# > 1)); do
    case $1 in
        -o) object=$2; shift ;;
        -MF) depends=$2; shift ;;
        -MT) shift ;;
        -MD | -c) ;;
        *) flags+=("$1") ;;
    esac
    shift
done
header=${main%/*}/catch.hpp
key=$({ printf '%s\n' "${flags[@]}"; cat "$main" "$header" 2>&1; } | b2sum -l 128)
cached=/opt/benchseal/seeded/${key%% *}.o

if [[ -f $cached ]]; then
    cp "$cached" "$object" || exit
else
    # Catch2's own debug information would only slow each link.
    "${flags[@]}" -g0 -include "$main" -c /opt/benchseal/cache/inventory.cpp -o "$object" || exit
    [[ ! -w /opt/benchseal/seeded ]] || cp "$object" "$cached"
fi
[[ -z $depends ]] || echo "$object: $main $header" > "$depends"
