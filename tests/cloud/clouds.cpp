#include "cloud/clouds.hpp"

namespace flowrun::testing {
namespace {

Minio& shared_minio() {
  static Minio minio;
  [[maybe_unused]] static const bool is_started = (minio.start(), true);
  return minio;
}

std::string path_with_servers() {
  return variable("FLOWRUN_SERVERS").value() + "/bin:" + variable("PATH").value_or("");
}

}  // namespace

StandIn::StandIn(const std::string& script, const EnvironmentChanges& variables) {
  const fs::path source = SOURCE_FOLDER;
  Command command{.arguments = {variable("FLOWRUN_SERVERS").value() + "/bin/python", "-B",
                                source / "tests/cloud" / script, folder_.path(),
                                fs::path(SHARED_FOLDER) / "environments", source / "deploy"},
                  .environment = variables,
                  .descriptors = {{STDIN_FILENO, orders_.read_end.get()},
                                  {STDOUT_FILENO, answers_.write_end.get()}}};
  command.environment["PATH"] = path_with_servers();
  process_.emplace(command);
  answers_.write_end.close();
}

StandIn::~StandIn() {
  orders_.write_end.close();
  process_->wait_for(std::chrono::minutes(1));
}

Json StandIn::ask(const std::string& method, const std::vector<Json>& arguments) const {
  Json order(arguments);
  order.insert(order.begin(), method);
  write_all(orders_.write_end.get(), order.dump() + "\n", "an order");
  std::string answer;
  for (std::array<char, 4096> buffer{}; !answer.ends_with('\n');) {
    const std::size_t count = read_some(answers_.read_end.get(), buffer, "an answer");
    if (count == 0) throw Error("the stand-in has ended; its reason is above");
    answer.append(buffer.data(), count);
  }
  return Json::parse(answer);
}

Clouds::~Clouds() {
  try {
    if (cloud) cloud->ask("reset");
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

bool Clouds::reach_servers() {
  if (!nonempty_variable("FLOWRUN_SERVERS")) {
    skip_or_fail("FLOWRUN_SERVERS is not set; tests/run installs the servers and sets it");
    return false;
  }
  shared_minio().add_variables_to(environment);
  environment["AWS_ENDPOINT_URL_S3"] = shared_minio().endpoint();
  environment["AWS_DEFAULT_REGION"] = "us-west-2";
  environment["PATH"] = path_with_servers();
  environment["KUBERNETES_SERVICE_HOST"] = std::nullopt;
  return true;
}

void Clouds::add_executor(const std::string& name, const std::string& keys) {
  executor_ = name;
  configure(
      fmt::format("[executors.{}]\nbucket = '{}'\nfolder = 'site'\n{}", name, bucket(), keys));
}

void Clouds::use_kube(const std::string& more_keys) {
  if (!reach_servers()) return;
  static StandIn server("kubernetes_server.py", shared_minio().variables());
  const Json place = (cloud = &server)->ask("reset");
  environment["KUBECONFIG"] = place["kubeconfig"];
  environment["KUBECACHEDIR"] = place["kubeconfig"].get<std::string>() + ".cache";
  add_executor("kube", fmt::format("type = 'kubernetes'\nimage = 'worker:1'\nnamespace = {}\n{}",
                                   place["namespace"].dump(), more_keys));
}

Json Clouds::use_moto() {
  static StandIn server("aws_server.py", shared_minio().variables());
  Json place = (cloud = &server)->ask("reset");
  environment["AWS_ENDPOINT_URL"] = place["endpoint"];
  return place;
}

void Clouds::use_batch(const std::string& more_keys) {
  if (!reach_servers()) return;
  use_moto();
  add_executor("batch", "type = 'batch'\nimage = 'worker:1'\nqueue = 'queue'\n" + more_keys);
}

void Clouds::use_aws(const std::string& more_keys) {
  if (const auto obstacle = SshServer::obstacle()) {
    skip_or_fail(*obstacle);
    return;
  }
  if (!reach_servers()) return;
  const Json place = use_moto();
  add_executor("aws", fmt::format("type = 'ec2'\ninstance_profile = 'machine'\n"
                                  "ssh_options = ['-F', '/dev/null', '-p', '{}', '-l', {}]\n{}",
                                  place["port"].dump(), place["user"].dump(), more_keys));
}

void Clouds::use(const std::string& executor) {
  if (executor == "lab") use_lab();
  if (executor == "cluster") use_cluster();
  if (executor == "kube") use_kube();
  if (executor == "batch") use_batch();
  if (executor == "aws") use_aws();
}

Words Clouds::act_in_cloud(const Words& actions, Words options) const {
  options.insert(options.end(), {"--on", "act=" + executor_, "--with", "backoff=0"});
  return act(actions, options);
}

void Clouds::crash(const Words& arguments, const std::string& file) const {
  const auto run = start(arguments);
  ASSERT_TRUE(appears(file)) << run->err();
  run->process().send_signal(SIGKILL);
  run->wait();
}

bool Clouds::bucket_holds_jobs() const {
  return cloud && fs::exists(shared_minio().data() / "bucket" / work.path().filename() / "jobs");
}

}  // namespace flowrun::testing
