# shellcheck shell=bash
_xperf() {
  # shellcheck disable=SC2034 # _init_completion sets prev too
  local cur prev words cword kind offers
  _init_completion -n =: || return
  { read -r kind _ && mapfile -t offers; } < <("${words[0]/#\~/$HOME}" --complete "${words[@]:1:cword}" 2>/dev/null)
  # bash replaces only what follows the last = or : of the word.
  local kept=${cur%"${cur##*[=:]}"}
  offers=("${offers[@]%%$'\t'*}")
  COMPREPLY=("${offers[@]#"$kept"}")
  cur=${cur#"$kept"}
  case $kind in
    file) _filedir ;;
    folder) _filedir -d ;;
    program)
      compopt -o filenames 2>/dev/null
      mapfile -t COMPREPLY < <(compgen -c -- "$cur")
      ;;
  esac
}
complete -F _xperf xperf
