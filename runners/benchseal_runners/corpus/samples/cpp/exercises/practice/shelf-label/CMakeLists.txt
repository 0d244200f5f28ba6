cmake_minimum_required(VERSION 3.16)
get_filename_component(task ${CMAKE_CURRENT_SOURCE_DIR} NAME)
string(REPLACE "-" "_" stem ${task})
project(${task} CXX)

add_executable(${task} ${stem}_test.cpp ${stem}.cpp test/tests-main.cpp)
target_compile_features(${task} PRIVATE cxx_std_17)
target_compile_options(${task} PRIVATE -Wall -Wextra -Werror)
if(EXERCISM_RUN_ALL_TESTS)
  target_compile_definitions(${task} PRIVATE EXERCISM_RUN_ALL_TESTS)
endif()

add_custom_target(run_tests ALL COMMAND ${task})
