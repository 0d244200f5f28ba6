"""C++, under CMake, make and Catch2. The cache holds Catch2's main, which is most of the compiler's work."""

from benchseal_runners.exercism.languages.language import CACHE, Language, files_among

LANGUAGE = Language(
    name="cpp",
    command='mkdir -p build && cd build && cmake -DEXERCISM_RUN_ALL_TESTS=1 -G "Unix Makefiles" .. && make',
    tools={"gcc": "gxx", "cmake": "cmake", "boost": "boost-cpp"},
    seconds=6,
    build_files=("CMakeLists.txt",),
    tuning={"CMAKE_CXX_COMPILER_LAUNCHER": f"{CACHE}/compile.sh"},
    seed=lambda task: files_among(task, "CMakeLists.txt", "test/catch.hpp", "test/tests-main.cpp"),
)
