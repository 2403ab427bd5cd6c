flowrun_add_engine_test(storage_test
  archives_test.cpp bad_archives_test.cpp buckets_test.cpp folders_test.cpp s3_runs_test.cpp
  LIBRARIES flowrun_run_archives)
target_include_directories(storage_test PRIVATE ${PROJECT_SOURCE_DIR}/artifacts)
add_dependencies(storage_test flowrun probe caching checkpoints files)
