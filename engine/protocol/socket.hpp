#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <flowrun/support/files.hpp>

namespace flowrun {

/// One end of a local connection that carries whole frames, and file descriptors with them.
class Socket {
 public:
  Socket() = default;
  explicit Socket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}
  /// Takes over a descriptor that this process was started with, and keeps it from its children.
  static Socket inherited(int number);
  static std::pair<Socket, Socket> pair();

  /// False if the other end is gone.
  bool send(std::string_view frame, std::span<const int> descriptors = {}) const;
  /// Waits for a frame. Nothing once the other end is gone.
  std::optional<std::string> receive();

  /// For an event loop: reads once, and gives false if the other end is gone.
  bool fill();
  /// The next frame that has been read in full. Throws if what was read cannot be a frame.
  std::optional<std::string> pop();
  std::vector<Descriptor> take_descriptors() { return std::exchange(descriptors_, {}); }

  /// The other end sees the connection close, but can still send.
  void stop_sending() const;
  void close() { descriptor_.close(); }
  int get() const { return descriptor_.get(); }

 private:
  Descriptor descriptor_;
  std::string received_;
  std::size_t consumed_ = 0;
  std::vector<Descriptor> descriptors_;
};

}  // namespace flowrun
