#compdef flowrun
local script
script=$(flowrun completion zsh 2>/dev/null) || { _files; return; }
eval "$script"
_flowrun "$@"
