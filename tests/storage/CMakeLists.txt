flowrun_add_engine_test(storage_test
  archives_test.cpp bad_archives_test.cpp buckets_test.cpp folders_test.cpp s3_runs_test.cpp
  LIBRARIES flowrun_run_archives)
target_include_directories(storage_test PRIVATE ${PROJECT_SOURCE_DIR}/artifacts)
target_compile_definitions(storage_test PRIVATE STRICT_S3="${CMAKE_CURRENT_SOURCE_DIR}/strict_s3.py")
add_dependencies(storage_test flowrun probe caching checkpoints files)

add_library(fault_injector MODULE fault_injector.cpp)
target_link_libraries(fault_injector PRIVATE ${CMAKE_DL_LIBS})
flowrun_keep_unsanitized(fault_injector)

add_library(nfs_stand_in MODULE nfs_stand_in.cpp)
flowrun_keep_unsanitized(nfs_stand_in)

flowrun_add_engine_test(upkeep_test
  cleanup_test.cpp damage_test.cpp faults_test.cpp huge_file_test.cpp shared_cleanup_test.cpp
  sharing_test.cpp soak_test.cpp team_test.cpp
  LIBRARIES flowrun_runtime SLOW "HugeFile.*")
add_dependencies(upkeep_test
  flowrun fault_injector nfs_stand_in ordeal probe big_artifact caching checkpoints diamond fanout files)
