"""C++, under CMake, make and Catch2. The cache holds Catch2's main and CMake's trials of the compiler."""

from benchseal_runners.exercism.languages.language import CACHE, Language, files_among

LANGUAGE = Language(
    name="cpp",
    command='mkdir -p build && cd build && cmake -DEXERCISM_RUN_ALL_TESTS=1 -G "Unix Makefiles" .. && make',
    tools={"gcc": "gxx", "cmake": "cmake", "boost": "boost-cpp"},
    seconds=6,
    build_files=("CMakeLists.txt",),
    tuning={
        "CMAKE_CXX_COMPILER_LAUNCHER": f"{CACHE}/compile.sh",
        "PATH": f"{CACHE}/bin:/opt/benchseal/cpp/bin:/usr/bin",
    },
    seed=lambda task: files_among(task, "CMakeLists.txt", "test/catch.hpp", "test/tests-main.cpp"),
    faster_than={
        "b91ec1c5b6b179b2d4b59a2c739dba8d5f96dd06092243208faaf4abb14db278": (
            "b5abf2508230906243cda47bc6b6afc0759ab92e4f9a93e7624be728d129c378"
        )
    },
)
