runnel_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
runnel_plugin(runnel_cpu ${sources} EXPORTS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(runnel_cpu PRIVATE Eigen3::Eigen PkgConfig::Highway PkgConfig::RE2 PNG::PNG ZLIB::ZLIB JPEG::JPEG
                      GIF::GIF PkgConfig::ICU absl::strings process_allocator)
runnel_precompile(runnel_cpu)

if(RUNNEL_SANITIZE)
  # The optimiser does not finish on the unrolled product loops once every access in them is checked.
  target_compile_options(runnel_cpu PRIVATE -O0)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Three builds of each hot loop: the fallback, AVX2 and AVX-512, whatever -march the user adds.
  target_compile_definitions(runnel_cpu PRIVATE
    "HWY_DISABLED_TARGETS=(~(HWY_SCALAR|HWY_EMU128|HWY_AVX2|HWY_AVX3))" HWY_COMPILE_ALL_ATTAINABLE)
else()
  # The second keeps Highway from switching targets for GCC, which then refuses to inline into implicit constructors.
  target_compile_definitions(runnel_cpu PRIVATE HWY_COMPILE_ONLY_STATIC TOOLCHAIN_MISS_SYS_AUXV_H)
  # A Pair has its own copy constructor only for speed, so its implicit assignment is right.
  target_compile_options(runnel_cpu PRIVATE -Wno-deprecated-copy)
endif()
