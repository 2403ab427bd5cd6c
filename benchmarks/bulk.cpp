// Large values, for benchmarks/store.py. `--work` chooses among them.

#include <fcntl.h>

#include <random>

#include <flowrun/flow.hpp>

namespace {

using namespace flowrun;

struct Point {
  std::int32_t id = 0;
  float x = 0;
  float y = 0;
  bool seen = false;

  void serialize(auto& archive) {
    archive(CEREAL_NVP(id), CEREAL_NVP(x), CEREAL_NVP(y), CEREAL_NVP(seen));
  }
};

std::string noise(std::size_t size, unsigned seed) {
  std::minstd_rand random(seed + 1);
  std::string bytes(size, ' ');
  for (char& byte : bytes) byte = static_cast<char>('a' + (random() % 26));
  return bytes;
}

void write_files(const fs::path& folder, unsigned count) {
  for (unsigned i = 0; i < count; ++i) {
    const fs::path file = folder / std::to_string(i / 1000) / std::to_string(i);
    if (i % 1000 == 0) fs::create_directories(file.parent_path());
    write_all(open_file(file, O_WRONLY | O_CREAT).get(), noise(2000, i), file.native());
  }
}

std::uint64_t read_files(const fs::path& folder) {
  std::uint64_t bytes = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder))
    bytes += entry.is_regular_file() ? read_file(entry).size() : 0;
  return bytes;
}

Directory make_files(Task& task, unsigned count) {
  write_files(task.scratch(), count);
  return Directory(task.scratch());
}

std::vector<std::string> make_items(unsigned count) {
  std::vector<std::string> items(count);
  for (unsigned i = 0; i < count; ++i) items[i] = noise(5000, i);
  return items;
}

std::vector<Point> make_points(unsigned count) {
  std::vector<Point> points(count);
  for (int i = 0; Point& point : points) point = {++i, 0.5F * static_cast<float>(i), 1};
  return points;
}

/// The seconds that the coordinator's own function takes.
double time_splitting(Task& task, const Ref<std::vector<std::string>>& items) {
  const double began = unix_time();
  split_list(task.store(), items.artifact());
  return unix_time() - began;
}

/// The most bytes that the store's blobs have taken.
std::uint64_t save_checkpoints(Task& task, unsigned megabytes) {
  std::uint64_t most = 0;
  for (char round = 'a'; round < 'a' + 15; ++round) {
    task.checkpoint(std::vector<std::uint8_t>(std::size_t{megabytes} * 1'000'000,
                                              static_cast<std::uint8_t>(round)));
    most =
        std::max(most, bytes_under(task.store().blobs().path_of({}).parent_path().parent_path()));
  }
  return most;
}

void log_points(Task& task, unsigned count) {
  for (unsigned i = 0; i < count; ++i) task.metric("loss", 1.0 / (i + 1));
}

void bulk(Flow& flow) {
  const auto count = flow.param("count", 1U);
  const auto readers = flow.param("readers", std::vector<int>{});
  flow.param("data", std::vector<Directory>{}, "Is only stored");
  const auto files = [&] {
    const auto folder = flow.step("make_files", make_files)(count).as("folder");
    const auto read = [](const Directory& all, int /*reader*/) { return read_files(all.path()); };
    flow.foreach(readers,
                 [&](Value<int> reader) { flow.step("read", read)(folder, reader).as("bytes"); });
  };
  const auto split = [&] {
    flow.step("split", time_splitting)(flow.step("make_items", make_items)(count)).as("seconds");
  };
  const auto structs = [&] {
    const auto points = flow.step("make_points", make_points)(count).as("points");
    flow.step("load", [](const std::vector<Point>& all) { return all.back().id; })(points).as(
        "last");
  };
  flow.switch_on(
      flow.param("work", "nothing"), when("files", files), when("split", split),
      when("structs", structs),
      when("checkpoints", [&] { flow.step("train", save_checkpoints)(count).as("most"); }),
      when("metrics", [&] { flow.step("log", log_points)(count); }), otherwise([] {}));
}

}  // namespace

// The floor of the folder's case does the same work on a plain folder.
int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 3 && words[0] == "write-files") {
    write_files(words[1], static_cast<unsigned>(std::stoul(words[2])));
    return 0;
  }
  if (words.size() == 2 && words[0] == "read-files") return read_files(words[1]) > 0 ? 0 : 1;
  return flowrun::main(argc, argv, "bulk", bulk);
}
