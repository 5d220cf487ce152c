# Each layer may include only the layers that it links here; tests/layers checks that.
runnel_layer(base Threads::Threads)
runnel_layer(backend runnel_base)
runnel_layer(geometry runnel_base)
runnel_layer(graph runnel_base)
runnel_layer(ops runnel_graph runnel_geometry)
add_subdirectory(formats)
runnel_layer(runtime runnel_backend runnel_geometry runnel_formats ${CMAKE_DL_LIBS})
runnel_layer(planner runnel_ops runnel_runtime)

add_subdirectory(api)
add_subdirectory(cli)

runnel_layer(kernels/common runnel_backend runnel_geometry)
add_subdirectory(kernels/cpu)
add_subdirectory(kernels/cuda)
