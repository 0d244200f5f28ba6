#!/bin/bash
# Exercism's CMake files take their sources' names from the folder. One that does not gets no cache.
touch warm.h warm.cpp warm_test.cpp
mkdir build && cd build || exit
cmake -DEXERCISM_RUN_ALL_TESTS=1 -G "Unix Makefiles" .. || exit 0
make test/tests-main.cpp.o || true
