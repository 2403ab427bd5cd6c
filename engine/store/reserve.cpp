#include "store/reserve.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace flowrun {
namespace {

fs::path reserve_of(const StoreFolder& store) { return store.root() / "reserve"; }

}  // namespace

void fill_reserve(const StoreFolder& store) {
  constexpr off_t size = 4 << 20;
  constexpr off_t piece = 128 << 10;
  const Descriptor file(::open(reserve_of(store).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  off_t filled = ::lseek(file.get(), 0, SEEK_END);
  while (file && filled < size && ::posix_fallocate(file.get(), filled, piece) == 0)
    filled += piece;
}

OpenReserve::OpenReserve(StoreFolder store) : store_(std::move(store)) {
  ::unlink(reserve_of(store_).c_str());
}

OpenReserve::~OpenReserve() {
  if (std::error_code no_store; fs::exists(store_.catalog(), no_store)) fill_reserve(store_);
}

}  // namespace flowrun
