#include "backends/hosts/installing.hpp"

#include <fmt/format.h>

#include <flowrun/support/text.hpp>

#include "execution/environments.hpp"

namespace flowrun::hosts {

Program own_program(std::string_view name, const StoreFolder& store) {
  const fs::path original = this_program().parent_path() / name;
  const Digest digest = store.snapshot(original);
  return {{store.program(digest)}, digest, recipe_for_libraries(libraries_of(original))};
}

std::string entering_script(const std::string& setup, const std::string& folder) {
  return fmt::format(R"sh(cd
{{ :
{0}
}} </dev/null >&2
(umask 077 && mkdir -p {1}) && cd {1} || exit
)sh",
                     setup, shell_quoted(folder));
}

std::string providing_script(const Program& program, std::string_view variable,
                             std::string_view announce, std::string_view receive) {
  return fmt::format(
      R"sh({name}=$PWD/environments/{id}/programs/{digest}
if [ ! -x "${name}" ]; then
  {announce}
  {install} && mkdir -p "${{{name}%/*}}" && new=$(mktemp "${name}.XXXXXX") || exit
  {receive} && [ "$(sha256sum <"$new")" = '{digest}  -' ] && chmod +x "$new" &&
    ln "$new" "${name}" 2>/dev/null # Not mv: a host that shares the folder may be running it already.
  rm -f "$new"
fi
)sh",
      fmt::arg("name", variable), fmt::arg("id", environment_id(program.libraries)),
      fmt::arg("digest", program.code.hex()), fmt::arg("announce", announce),
      fmt::arg("install", install_script(program.libraries, R"("$PWD/environments")")),
      fmt::arg("receive", receive));
}

}  // namespace flowrun::hosts
