# Compiles and runs the library's examples in the manual. An example is a ```cpp block that has a
# main function and includes neither the client nor the plugin SDK. If a ```text block follows it
# directly, the example must print exactly that.

# Sets `block` to the start of `text` up to its closing fence, and `text` to what follows.
function(take_block)
  string(FIND "${text}" "```\n" end)
  string(SUBSTRING "${text}" 0 ${end} block)
  math(EXPR end "${end} + 4")
  string(SUBSTRING "${text}" ${end} -1 text)
  return(PROPAGATE block text)
endfunction()

# If `text` has `fence`, sets `text` to what follows it. Sets `position` to where it was, or -1.
function(skip_past fence)
  string(FIND "${text}" "${fence}" position)
  if(position GREATER_EQUAL 0)
    string(LENGTH "${fence}" length)
    math(EXPR start "${position} + ${length}")
    string(SUBSTRING "${text}" ${start} -1 text)
  endif()
  return(PROPAGATE position text)
endfunction()

add_custom_target(doc_examples)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

foreach(page IN LISTS pages)
  cmake_path(GET page STEM stem)
  file(READ ${page} text)
  set(number 0)
  while(TRUE)
    skip_past("```cpp\n")
    if(position LESS 0)
      break()
    endif()
    take_block()
    if(NOT block MATCHES "int main\\(" OR block MATCHES "spool/(client|plugin)")
      continue()
    endif()

    math(EXPR number "${number} + 1")
    set(name example_${stem}_${number})
    set(base ${CMAKE_CURRENT_BINARY_DIR}/examples/${name})
    file(CONFIGURE OUTPUT ${base}.cc CONTENT "@block@" @ONLY)
    add_executable(${name} ${base}.cc)
    set_target_properties(${name} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY examples EXPORT_COMPILE_COMMANDS OFF)
    target_link_libraries(${name} PRIVATE spool::core)
    add_dependencies(doc_examples ${name})

    if(text MATCHES "^\n```text\n")
      skip_past("```text\n")
      take_block()
      file(CONFIGURE OUTPUT ${base}.txt CONTENT "@block@" @ONLY)
      add_test(NAME ${name} COMMAND bash -o pipefail -c "\"$0\" | diff \"$0.txt\" -" ${base})
    else()
      add_test(NAME ${name} COMMAND ${name})
    endif()
  endwhile()
endforeach()
