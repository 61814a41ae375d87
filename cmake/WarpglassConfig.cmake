# find_package(Warpglass) gives the program Warpglass::warpglass, and:
#
#   warpglass_add_test(NAME name [MODE run|check|profile] [GPU gpu]
#                      [BASELINE file [FAIL_ABOVE percent]] [OPTIONS option...]
#                      COMMAND program [argument...])
#
# The program may be a target, a .cu file or any command. The mode is `check`, or `profile` if there
# is a baseline, which a kernel may exceed by 5% unless FAIL_ABOVE says otherwise.

find_program(WARPGLASS_EXECUTABLE warpglass HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" REQUIRED)
if(NOT TARGET Warpglass::warpglass)
  add_executable(Warpglass::warpglass IMPORTED)
  set_target_properties(Warpglass::warpglass PROPERTIES IMPORTED_LOCATION "${WARPGLASS_EXECUTABLE}")
endif()

function(warpglass_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 test "" "NAME;MODE;GPU;BASELINE;FAIL_ABOVE" "OPTIONS;COMMAND")
  if(NOT DEFINED test_NAME OR NOT DEFINED test_COMMAND OR DEFINED test_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: warpglass_add_test(NAME name [MODE mode] ... COMMAND program ...)")
  endif()
  if(DEFINED test_FAIL_ABOVE AND NOT DEFINED test_BASELINE)
    message(FATAL_ERROR "warpglass_add_test: FAIL_ABOVE needs a BASELINE")
  endif()

  set(mode check)
  set(options "")
  if(DEFINED test_BASELINE)
    set(mode profile)
    if(NOT DEFINED test_FAIL_ABOVE)
      set(test_FAIL_ABOVE 5%)
    endif()
    get_filename_component(baseline "${test_BASELINE}" ABSOLUTE)
    list(APPEND options --baseline "${baseline}" --fail-above "${test_FAIL_ABOVE}")
  endif()
  if(DEFINED test_MODE)
    set(mode ${test_MODE})
  endif()
  if(NOT mode MATCHES "^(run|check|profile)$")
    message(FATAL_ERROR "warpglass_add_test: MODE is run, check or profile, not ${mode}")
  endif()
  if(DEFINED test_GPU)
    list(APPEND options --gpu "${test_GPU}")
  endif()

  # A list would split a word at a semicolon and drop an empty one, so each is quoted instead.
  set(OPTIONS_words "")
  set(COMMAND_words "")
  foreach(word IN LISTS options)
    string(APPEND OPTIONS_words " [====[${word}]====]")
  endforeach()
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    set(word "${ARGV${index}}")
    if(word MATCHES "^(NAME|MODE|GPU|BASELINE|FAIL_ABOVE|OPTIONS|COMMAND)$")
      set(keyword ${word})
      continue()
    endif()
    if(keyword STREQUAL "COMMAND" AND COMMAND_words STREQUAL "")
      if(TARGET "${word}")
        set(word "$<TARGET_FILE:${word}>")
      elseif(word MATCHES "\\.cu$")
        get_filename_component(word "${word}" ABSOLUTE)
      endif()
    endif()
    string(APPEND ${keyword}_words " [====[${word}]====]")
  endforeach()
  cmake_language(EVAL CODE "add_test(NAME [====[${test_NAME}]====]
    COMMAND [====[${WARPGLASS_EXECUTABLE}]====] ${mode} ${OPTIONS_words} -- ${COMMAND_words})")
endfunction()
