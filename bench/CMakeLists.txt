find_package(benchmark REQUIRED)

add_executable(products_benchmark products_benchmark.cc)
target_link_libraries(products_benchmark PRIVATE runnel_planner benchmark::benchmark)
target_compile_definitions(products_benchmark PRIVATE BUILT_PLUGIN_DIR="$<TARGET_FILE_DIR:runnel_cpu>")
add_dependencies(products_benchmark runnel_cpu)
