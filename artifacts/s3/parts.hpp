#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <vector>

namespace flowrun::s3 {

/// A range of an object's bytes that travels in one request.
struct Part {
  std::size_t index = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

inline constexpr std::uint64_t usual_part_size = std::uint64_t{8} << 20;

/// Divides the bytes from `begin` to `end`. Parts grow where there would be more than S3 allows.
inline std::vector<Part> divide(std::uint64_t begin, std::uint64_t end) {
  constexpr std::uint64_t most_parts = 10'000;
  const std::uint64_t size = std::max(usual_part_size, (end - begin) / most_parts + 1);
  std::vector<Part> parts;
  for (std::uint64_t offset = begin; offset < end; offset += size)
    parts.push_back({parts.size(), offset, std::min(size, end - offset)});
  return parts;
}

/// Transfers a few at a time, which bounds the memory. After an error it starts no more.
inline void transfer_all(const std::vector<Part>& parts,
                         const std::function<void(const Part&)>& transfer) {
  std::atomic<std::size_t> next = 0;
  const auto take_parts = [&] {
    try {
      for (std::size_t index = next++; index < parts.size(); index = next++) transfer(parts[index]);
    } catch (...) {
      next = parts.size();
      throw;
    }
  };
  std::vector<std::future<void>> lanes(std::min<std::size_t>(parts.size(), 4));
  for (std::future<void>& lane : lanes) lane = std::async(std::launch::async, take_parts);
  for (std::future<void>& lane : lanes) lane.get();
}

}  // namespace flowrun::s3
