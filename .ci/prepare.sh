# shellcheck shell=bash
# The start of each CI script. They need Debian, git, and micromamba, mamba or conda.

cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." || exit
export CI=true FLOWRUN_DATA_SOURCES=packages PATH=$PATH:/usr/sbin

# The servers, browser and shell that tests use. They start their own copies.
if ! hash chromedriver cron curl firefox-esr gdb ip slurmctld sshd zsh 2>/dev/null; then
  as_root=(env)
  if ((EUID != 0)); then as_root=(sudo); fi
  "${as_root[@]}" apt-get update --quiet
  "${as_root[@]}" DEBIAN_FRONTEND=noninteractive RUNLEVEL=1 apt-get install --quiet --yes \
    --no-install-recommends chromium chromium-driver cron curl firefox-esr gdb iproute2 munge \
    openssh-client openssh-server slurm-client slurmctld slurmd zsh
fi
