find_package(OpenSSL REQUIRED COMPONENTS Crypto)

# The executors that run tasks elsewhere. They and the rest of the engine call each other.
add_library(flowrun_remote STATIC
  depot.cpp host_jobs.cpp host_link.cpp leftovers.cpp mailbox.cpp messages.cpp pieces.cpp
  pool.cpp programs.cpp remote_executor.cpp ssh_connection.cpp ssh_pool.cpp)
target_link_libraries(flowrun_remote PUBLIC flowrun_engine PRIVATE OpenSSL::Crypto)
target_link_libraries(flowrun_engine PUBLIC flowrun_remote)
flowrun_use_common_headers(flowrun_remote)

# What runs on the other machines.
add_library(flowrun_agent_roles STATIC
  agent/courier.cpp agent/job.cpp agent/node.cpp agent/process_backend.cpp agent/relay.cpp
  agent/site.cpp agent/slurm.cpp)
target_link_libraries(flowrun_agent_roles PUBLIC flowrun::engine)
flowrun_use_common_headers(flowrun_agent_roles)

add_executable(flowrun-agent agent/main.cpp)
target_link_libraries(flowrun-agent PRIVATE flowrun_agent_roles)
set_target_properties(flowrun-agent PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
flowrun_use_common_headers(flowrun-agent)
