#include "protocol/frames.hpp"

#include <flowrun/artifacts/values.hpp>

#include "model/code.hpp"

namespace flowrun {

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
FLOWRUN_FRAME(WorkerState);
FLOWRUN_FRAME(ServerRequest);
FLOWRUN_FRAME(ParsedParameter);
FLOWRUN_FRAME(ProgramCode);
FLOWRUN_FRAME(Launch);
FLOWRUN_FRAME(Report);
FLOWRUN_FRAME(TaskSpec);
FLOWRUN_FRAME(Message);
FLOWRUN_FRAME(Reply);

}  // namespace flowrun
