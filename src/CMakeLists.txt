include(layers.cmake)

runnel_layer(base Threads::Threads)
runnel_layer(backend)
runnel_layer(geometry)
runnel_layer(graph)
runnel_layer(stablehlo)
# It runs once for each model, so its size counts for more than its speed.
target_compile_options(runnel_stablehlo PRIVATE $<$<CONFIG:Release>:-Os>)
runnel_layer(ops)
add_subdirectory(formats)
runnel_layer(runtime ${CMAKE_DL_LIBS})
runnel_layer(ir)
runnel_layer(passes)
runnel_layer(compile)
runnel_layer(session)

# No layer: libtensorflow.a takes those in, and must not define malloc.
add_library(process_allocator OBJECT allocator/process_allocator.cc)

add_subdirectory(mpi)
add_subdirectory(api)
add_subdirectory(cli)

runnel_layer(kernels/common)
add_subdirectory(kernels/cpu)
add_subdirectory(kernels/sentencepiece)
add_subdirectory(kernels/cuda)
