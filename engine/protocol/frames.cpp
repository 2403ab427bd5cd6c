#include "protocol/frames.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/error.hpp>

#include "model/code.hpp"
#include "model/plan.hpp"

namespace flowrun {
namespace {

using FrameSize = std::uint64_t;

constexpr FrameSize largest_frame = FrameSize{1} << 30;
constexpr std::size_t most_descriptors = 8;

struct Attachment {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(most_descriptors * sizeof(int))> bytes{};
};

msghdr header_for(iovec& data, Attachment& attachment, std::size_t attachment_size) {
  msghdr header{};
  header.msg_iov = &data;
  header.msg_iovlen = 1;
  header.msg_control = attachment_size > 0 ? attachment.bytes.data() : nullptr;
  header.msg_controllen = attachment_size;
  return header;
}

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): cereal finds it by argument-dependent lookup
void serialize(auto& archive, StepOptions& o) {
  std::array times{o.backoff.count(), o.timeout.count(), o.grace.count()};
  archive(FLOWRUN_RESCAN(FLOWRUN_NAMED(times, o.cpus, o.memory, o.gpus, o.gpu_memory, o.retries,
                                       o.memory_growth, o.cache, o.version.text, o.environment,
                                       o.secrets, o.conda, o.executor, o.max_parallel, o.nodes,
                                       o.same_seed, o.temporary)));
  using Time = std::chrono::milliseconds;
  std::tie(o.backoff, o.timeout, o.grace) =
      std::tuple<Time, Time, Time>(times[0], times[1], times[2]);
}

template <class T>
std::string to_frame(const T& value) {
  return encode(value);
}

template <class T>
T from_frame(std::string_view frame) {
  return decode<T>(frame);
}

#define FLOWRUN_FRAME(Type)                   \
  template std::string to_frame(const Type&); \
  template Type from_frame(std::string_view)

FLOWRUN_FRAME(Hello);
FLOWRUN_FRAME(Plan);
FLOWRUN_FRAME(WorkerState);
FLOWRUN_FRAME(ServerRequest);
FLOWRUN_FRAME(ParsedParameter);
FLOWRUN_FRAME(ProgramCode);
FLOWRUN_FRAME(Launch);
FLOWRUN_FRAME(Report);
FLOWRUN_FRAME(TaskSpec);
FLOWRUN_FRAME(Message);
FLOWRUN_FRAME(Reply);

Socket Socket::inherited(int number) {
  if (::fcntl(number, F_SETFD, FD_CLOEXEC) != 0) throw_system_error("reach the coordinator");
  return Socket(Descriptor(number));
}

std::pair<Socket, Socket> Socket::pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_system_error("create a socket");
  }
  return {Socket(Descriptor(ends[0])), Socket(Descriptor(ends[1]))};
}

bool Socket::send(std::string_view frame, std::span<const int> descriptors) const {
  if (descriptors.size() > most_descriptors) throw Error("a message carries too many descriptors");
  const FrameSize size = frame.size();
  std::string bytes(reinterpret_cast<const char*>(&size), sizeof size);
  bytes += frame;
  for (std::size_t sent = 0; sent < bytes.size();) {
    iovec data{&bytes[sent], bytes.size() - sent};
    Attachment attachment;
    const std::size_t attached = sent == 0 ? descriptors.size_bytes() : 0;
    msghdr header = header_for(data, attachment, attached > 0 ? CMSG_SPACE(attached) : 0);
    if (cmsghdr* rights = CMSG_FIRSTHDR(&header)) {
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      rights->cmsg_len = CMSG_LEN(attached);
      std::memcpy(CMSG_DATA(rights), descriptors.data(), attached);
    }
    const ssize_t count = ::sendmsg(get(), &header, MSG_NOSIGNAL);
    if (count >= 0) {
      sent += static_cast<std::size_t>(count);
    } else if (errno == EPIPE || errno == ECONNRESET) {
      return false;
    } else if (errno != EINTR) {
      throw_system_error("send a message");
    }
  }
  return true;
}

std::optional<std::string> Socket::receive() {
  while (true) {
    if (auto frame = pop()) return frame;
    if (!fill()) return std::nullopt;
  }
}

bool Socket::fill() {
  std::array<char, 1 << 14> buffer;
  iovec data{buffer.data(), buffer.size()};
  Attachment attachment;
  msghdr header = header_for(data, attachment, attachment.bytes.size());
  const ssize_t count = ::recvmsg(get(), &header, MSG_CMSG_CLOEXEC);
  if (count < 0 && errno == EINTR) return true;
  if (count < 0 && errno != ECONNRESET) throw_system_error("receive a message");
  if (count <= 0) return false;

  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header)) {
    std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));
    for (const int number : numbers) descriptors_.emplace_back(number);
  }
  received_.erase(0, std::exchange(consumed_, 0));
  received_.append(buffer.data(), static_cast<std::size_t>(count));
  return true;
}

std::optional<std::string> Socket::pop() {
  const std::string_view rest = std::string_view(received_).substr(consumed_);
  FrameSize size = 0;
  if (rest.size() < sizeof size) return std::nullopt;
  std::memcpy(&size, rest.data(), sizeof size);
  if (size > largest_frame) throw Error("a frame claims an impossible size");
  if (rest.size() - sizeof size < size) return std::nullopt;
  consumed_ += sizeof size + size;
  return std::string(rest.substr(sizeof size, size));
}

void Socket::stop_sending() const { ::shutdown(get(), SHUT_WR); }

}  // namespace flowrun
