runnel_test(docs)
if(TARGET runnel_cuda)
  target_compile_definitions(docs_test PRIVATE RUNNEL_HAS_CUDA_PLUGIN)
  add_dependencies(docs_test runnel_cuda)
endif()

add_custom_target(update_op_list ${CMAKE_COMMAND} -E env RUNNEL_UPDATE_OP_LIST=1 $<TARGET_FILE:docs_test>
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
