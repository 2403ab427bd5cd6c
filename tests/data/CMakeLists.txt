flowrun_add_engine_test(data_test real_data_test.cpp LIBRARIES flowrun::data)
