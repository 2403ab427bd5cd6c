# shellcheck shell=bash
eval "$(flowrun completion bash 2>/dev/null)"
