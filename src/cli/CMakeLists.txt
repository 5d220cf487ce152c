# The command sees the library as any client does: through the public headers alone.
runnel_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(runnel ${sources})
target_link_libraries(runnel PRIVATE Runnel::tensorflow CLI11::CLI11)
# Its time goes to the library, so it is built for size.
target_compile_options(runnel PRIVATE $<$<CONFIG:Release>:-Os>)
add_dependencies(runnel runnel_cpu)
set_property(SOURCE selfcheck_command.cc PROPERTY COMPILE_DEFINITIONS
             RUNNEL_BUILT_WITH_CUDA=$<TARGET_EXISTS:runnel_cuda>)
