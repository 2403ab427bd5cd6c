# The tests that need servers are part of remote_test, whose conformance suite uses them too.
flowrun_add_engine_test(cloud_logic_test logic_test.cpp LIBRARIES flowrun_runtime rapidcheck)
