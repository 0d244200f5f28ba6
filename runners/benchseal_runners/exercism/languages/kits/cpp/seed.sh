#!/bin/bash
# Exercism's CMake files take their sources' names from the folder. One that does not gets no cache.
touch warm.h warm.cpp warm_test.cpp
mkdir build && cd build || exit
cmake -DEXERCISM_RUN_ALL_TESTS=1 -G "Unix Makefiles" .. || exit 0
make test/tests-main.cpp.o || true

# For bin/cmake, the file is configured again as far as `project`, which is where CMake tries the compiler.
seeded=/opt/benchseal/seeded
mkdir -p start/build $seeded/build && sed '/^project(.*)$/q' ../CMakeLists.txt > start/CMakeLists.txt && cd start/build
cmake -DEXERCISM_RUN_ALL_TESTS=1 --no-warn-unused-cli -G "Unix Makefiles" .. 2>&1 | tail -n +2 > said
[[ $(head -n -3 said) == *"compile features - done" && $(grep -vc '^-- ' said) == 0 ]] || exit 0
grep -vE "^//|$(dirname "$PWD")|^CMAKE_PROJECT_|^EXERCISM_|_IS_TOP_LEVEL" CMakeCache.txt > $seeded/build/CMakeCache.txt
cp --parents CMakeFiles/{CMakeOutput.log,*.*.*/*.cmake} $seeded/build
cp ../../../CMakeLists.txt $seeded
head -n -3 said > $seeded/said
