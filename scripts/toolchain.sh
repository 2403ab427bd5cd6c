# shellcheck shell=bash
# The conda environment and the build behind ./flowrun. Source it with $root set to the checkout.
#
# Each stage writes its marker last and runs under one lock, so a stage that was interrupted is
# done again, and a second launcher waits for the first.

# shellcheck source=scripts/common.sh
source "${root:?}/scripts/common.sh"

# "cuda" where an NVIDIA driver is loaded, and "cpu" elsewhere.
variant=cpu
if [[ -e /proc/driver/nvidia/version || -e /usr/lib/wsl/lib/libcuda.so.1 ]]; then variant=cuda; fi
variant=${FLOWRUN_VARIANT:-$variant}
environment_file=$root/environment.yml environment=$root/.build/env-cpu preset=conda
case $variant in
  cpu) ;;
  cuda) environment_file=$root/environment-cuda.yml environment=$root/.build/env-cuda ;;
  asan | tsan) preset=$variant ;;
  *)
    echo "flowrun: FLOWRUN_VARIANT is cpu, cuda, asan or tsan, not '$variant'" >&2
    exit 2
    ;;
esac
build=$root/.build/$variant

# Runs a command with the environment's tools, and without the flags of any that the user has active.
with_toolchain() {
  env -u CFLAGS -u CXXFLAGS -u CPPFLAGS -u LDFLAGS -u CMAKE_ARGS -u CMAKE_PREFIX_PATH \
    PATH="$environment/bin:$PATH" CONDA_PREFIX="$environment" CCACHE_BASEDIR="$root" \
    CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++ "$@"
}

configure() {
  if [[ $build/.configured -nt $environment/.installed ]]; then return; fi
  rm -rf "$build"
  mkdir -p "$build/stamps"
  with_progress "configuring the build" with_toolchain cmake -S "$root" -B "$build" --preset "$preset" ||
    exit 1
  touch "$build/.configured"
}

# Asking Ninja takes several times longer than this.
is_fresh() {
  local stamp=$build/stamps/$1 sources=("$root"/{CMakeLists.txt,cmake,support,artifacts,engine})
  case $1 in
    flowrun) sources+=("$root"/{cli,flows/CMakeLists.txt,examples/CMakeLists.txt}) ;;
    *) sources+=("$root"/{cli,steps,flows,examples,packaging,tests,benchmarks}) ;;
  esac
  [[ -f $stamp && ! -f $build/.unfinished-$1 ]] &&
    environment_is_current "$environment_file" "$environment" &&
    [[ -z $(find "${sources[@]}" -newer "$stamp" -print -quit) ]]
}

build_target() {
  local target=$1 started=$build/.unfinished-$1
  # Dated before the build, so that a file edited meanwhile is still newer.
  touch "$started"
  if [[ $(with_toolchain ninja -C "$build" -n "$target" 2>&1) != *"no work to do"* ]]; then
    if ! NINJA_STATUS='[%f/%t] ' with_progress "building $target" \
      with_toolchain ninja -C "$build" -j "$(build_jobs)" "$target"; then
      say "building $target failed; the reason is above."
      exit 1
    fi
  fi
  mv "$started" "$build/stamps/$target"
}

# One per core, but a file that includes libtorch takes up to 2 GiB to compile.
build_jobs() {
  local cores by_memory
  cores=$(env -u OMP_NUM_THREADS nproc)
  by_memory=$(awk '/^MemAvailable/ { print int($2 / 2097152) + 1 }' /proc/meminfo)
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((cores < by_memory ? cores : by_memory))}"
}

# Runs a function while holding the checkout's lock.
locked() (
  mkdir -p "$root/.build"
  exec 9>"$root/.build/lock"
  if ! flock --nonblock 9; then
    say "waiting for another build of this checkout"
    flock 9
  fi
  "$@"
)

prepare_and_build() {
  install_environment "$environment_file" "$environment"
  configure
  build_target "$1"
}

build_if_stale() {
  if ! is_fresh "$1"; then locked prepare_and_build "$1"; fi
}
