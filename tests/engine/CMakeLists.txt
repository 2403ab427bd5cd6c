flowrun_add_engine_test(engine_test
  catalog_test.cpp cron_test.cpp dataflow_test.cpp display_test.cpp gpu_sharing_test.cpp machine_test.cpp
  parameter_text_test.cpp plan_test.cpp routing_test.cpp slurm_test.cpp scheduler_test.cpp tuning_test.cpp
  printed_numbers_test.cpp pruners_test.cpp recipes_test.cpp samplers_test.cpp trial_test.cpp
  LIBRARIES flowrun_cli flowrun_score_reader rapidcheck)
