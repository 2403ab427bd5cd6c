# shellcheck shell=bash
eval "$(flowrun completion bash)"
