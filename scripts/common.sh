# shellcheck shell=bash
# What the checkout's launcher shares with an installation's. Source it with $root set to their folder.

: "${root:?}"

say() { printf 'flowrun: %s\n' "$*" >&2; }

spoken_time() { if (($1 < 100)); then echo "$1 s"; else echo "$((($1 + 30) / 60)) min"; fi; }

# Usage: with_progress TITLE COMMAND...
# Runs Ninja, a conda tool or the like. Its output is shown only if it fails.
with_progress() {
  say "$1"
  { "${@:2}" </dev/null 2>&1 || echo $'\nflowrun-failed'; } | follow_progress
}

# Usage: describe_progress FINISHED TOTAL SECONDS-THAT-THEY-TOOK
describe_progress() {
  if (($1 > 1 && $1 < $2 && $3 > 4)); then
    echo "$1 of $2, about $(spoken_time $(($3 * ($2 - $1) / $1 + 1))) left"
  else
    echo "$(spoken_time $SECONDS) so far"
  fi
}

# A terminal gets one line that is kept up to date and then erased. A log gets a line every 30 s.
follow_progress() {
  local log='' line='' piece finished=0 total=0 since=0 told=0 period=30 erase='' end=$'\n'
  if [[ -t 2 && ${TERM:-} != dumb ]]; then period=1 erase=$'\r\e[K' end=''; fi
  SECONDS=0
  while :; do
    if IFS= read -r -t 1 piece; then
      line+=$piece
      if [[ $line =~ ^\[([0-9]+)/([0-9]+)\]\  ]]; then
        finished=${BASH_REMATCH[1]} total=${BASH_REMATCH[2]}
      elif [[ $line == 'Linking '* ]]; then
        if ((finished++ == 0)); then since=$SECONDS; fi
      else
        if [[ $line =~ Install:\ ([0-9]+)\ packages ]]; then total=${BASH_REMATCH[1]}; fi
        log+=$line$'\n'
      fi
      line=
    elif (($? > 128)); then # A second has passed, perhaps in the middle of a line.
      line+=$piece
    else
      break
    fi
    if ((SECONDS - told < period)); then continue; fi
    told=$SECONDS
    printf %s "$erase  $(describe_progress "$finished" "$total" $((SECONDS - since)))$end" >&2
  done
  printf %s "$erase" >&2
  if [[ $log == *$'flowrun-failed\n' ]]; then
    printf %s "${log%flowrun-failed?}" >&2
    return 1
  fi
}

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
  rm -rf "$folder"
  local create=(env create)
  if [[ ${tool##*/} == micromamba ]]; then create=(create); fi
  # The override lets the CUDA set install on a machine that has no driver. Older condas lack --yes.
  if ! CONDA_OVERRIDE_CUDA=${CONDA_OVERRIDE_CUDA:-12.9} CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
    with_progress "installing ${file#"$root"/} into ${folder#"$root"/} (only needed once)" \
    "$tool" "${create[@]}" --prefix "$folder" --file "$file"; then
    say "${tool##*/} could not install ${file#"$root"/}; its reason is above."
    exit 1
  fi
  cp "$file" "$folder/.installed"
}

# Usage: become PROGRAM TOOLS-FOLDER [ARGUMENT...]
become() {
  # The program prints commands as the user would type them.
  export FLOWRUN_COMMAND=$0
  if hash flowrun 2>/dev/null && [[ ${BASH_CMDS[flowrun]:-} -ef $0 ]]; then FLOWRUN_COMMAND=flowrun; fi
  # Last on the path, so that users' own programs win.
  export PATH="$PATH:$2"
  exec "$1" "${@:3}"
}
