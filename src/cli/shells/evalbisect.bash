# shellcheck shell=bash
# Completion for evalbisect, which itself says what may come next.
_evalbisect() {
  local line=${COMP_LINE:0:COMP_POINT} typed paths word start
  # COMP_WORDS is also cut at = and :, so the line is read again. Only $2, the part after them, is replaced.
  read -ra typed <<<"$line"
  [[ $line != *[[:space:]] ]] || typed+=("")
  start=${typed[-1]%"$2"}
  COMPREPLY=()
  {
    read -r paths
    while IFS=$'\t' read -r word _; do COMPREPLY+=("${word#"$start"}"); done
  } < <("${1/#\~/$HOME}" complete -- "${typed[@]:1}" 2>/dev/null)
  [[ ${COMPREPLY[0]-} != *[.=] ]] || compopt -o nospace
  case $paths in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}
complete -F _evalbisect evalbisect
