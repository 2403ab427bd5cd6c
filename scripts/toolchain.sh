# shellcheck shell=bash
# The conda environment and the build behind ./flowrun. Source it with $root set to the checkout.
#
# Each stage writes its marker last and runs under one lock, so a stage that was interrupted is
# done again, and a second launcher waits for the first.

: "${root:?}"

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

say() { printf 'flowrun: %s\n' "$*" >&2; }

conda_tool() {
  local tool
  for tool in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
    if [[ -n $tool ]] && command -v "$tool"; then return; fi
  done
  say "found none of micromamba, mamba and conda, which install the compiler and the libraries."
  say "micromamba is a single file that needs no root. Get it as described at"
  say "  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
  say "and run this command again."
  return 1
}

# Usage: environment_is_current FILE FOLDER
environment_is_current() { [[ -f $2/.installed && $(<"$1") == "$(<"$2/.installed")" ]]; }

# Usage: install_environment FILE FOLDER
install_environment() {
  local file=$1 folder=$2 tool
  if environment_is_current "$file" "$folder"; then return; fi
  tool=$(conda_tool) || exit 1
  say "installing ${file#"$root"/} into ${folder#"$root"/} (only needed once)"
  rm -rf "$folder"
  local create=(env create --yes)
  if [[ ${tool##*/} == micromamba ]]; then create=(create --yes); fi
  # The override lets the CUDA set install on a machine that has no driver.
  if ! CONDA_OVERRIDE_CUDA=${CONDA_OVERRIDE_CUDA:-12.9} \
    "$tool" "${create[@]}" --prefix "$folder" --file "$file" >&2 </dev/null; then
    say "${tool##*/} could not install ${file#"$root"/}; its reason is above."
    exit 1
  fi
  cp "$file" "$folder/.installed"
}

# Runs a command with the environment's tools, and without the flags of any that the user has active.
with_toolchain() {
  env -u CFLAGS -u CXXFLAGS -u CPPFLAGS -u LDFLAGS -u CMAKE_ARGS -u CMAKE_PREFIX_PATH \
    PATH="$environment/bin:$PATH" CONDA_PREFIX="$environment" CCACHE_BASEDIR="$root" \
    CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++ "$@"
}

configure() {
  if [[ $build/.configured -nt $environment/.installed ]]; then return; fi
  say "configuring the build"
  rm -rf "$build"
  mkdir -p "$build/stamps"
  if ! with_toolchain cmake -S "$root" -B "$build" --preset "$preset" >"$build/configure.log" 2>&1; then
    cat "$build/configure.log" >&2
    exit 1
  fi
  touch "$build/.configured"
}

# Asking Ninja takes several times longer than this.
is_fresh() {
  local stamp=$build/stamps/$1 sources=("$root"/{CMakeLists.txt,cmake,support,artifacts,formats,s3,engine})
  case $1 in
    flowrun) sources+=("$root"/{cli,flows/CMakeLists.txt,examples/CMakeLists.txt}) ;;
    *) sources+=("$root"/{cli,steps,flows,examples,tests,benchmarks}) ;;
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
    say "building $target"
    if ! with_toolchain ninja -C "$build" -j "$(build_jobs)" "$target" >&2 </dev/null; then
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
