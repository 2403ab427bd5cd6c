#compdef flowrun
eval "$(flowrun completion zsh)"
_flowrun "$@"
