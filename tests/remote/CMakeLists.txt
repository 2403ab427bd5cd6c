flowrun_add_engine_test(remote_test
  conformance_test.cpp outputs_test.cpp remote.cpp scripts_test.cpp servers.cpp slurm_test.cpp ssh_test.cpp
  at_test.cpp network_test.cpp nodes_test.cpp page_test.cpp training_test.cpp
  ../cloud/batch_test.cpp ../cloud/clouds.cpp ../cloud/ec2_test.cpp ../cloud/kubernetes_test.cpp
  SLOW "*/kube:Kubernetes.*" "*/batch:Batch.*" "*/aws" "Ec2.*:*RentedMachine" "*.AnIdleNotebook*"
       "Slurm.AtARealTimeLimit*:Slurm.LongTasks*:Nodes.TorchrunFinds*/cluster"
  SLICE "Kubernetes.APodHas*:Kubernetes.ShortTasks*:*.ResumeAdopts*/kube:Nodes.EachRank*/kube" "Batch.TasksGoAsOneArray*:Batch.ASecret*"
        "Ec2.ACommandGets*:Ec2.MaxCost*:Ec2.WithNoBucket*:RemotePage.*RentedMachine")
target_compile_definitions(remote_test PRIVATE
  SHARED_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/shared" SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

get_property(flows GLOBAL PROPERTY FLOWRUN_FLOW_TARGETS)
add_dependencies(remote_test flowrun web_tests probe ${flows})
