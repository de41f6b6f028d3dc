#compdef evalbisect
# Completion for evalbisect, which itself says what may come next.
_evalbisect() {
  local -a lines whole partial
  local line word entry found=1
  lines=("${(@f)$(${(Q)~words[1]} complete -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
  for line in "${(@)lines[2,-1]}"; do
    word=${line%%$'\t'*}
    entry=${word//:/\\:}:${line#*$'\t'}
    if [[ $word == *[.=] ]]; then partial+=("${entry%:}"); else whole+=("${entry%:}"); fi
  done
  _describe evalbisect whole -- partial -S '' && found=0
  [[ $lines[1] == none ]] || compset -P 1 '--*='
  case $lines[1] in
    files) _files && found=0 ;;
    folders) _files -/ && found=0 ;;
  esac
  return $found
}

# This file works both from a folder of $fpath and when it is sourced.
if [[ $funcstack[1] == _evalbisect ]]; then _evalbisect "$@"; else compdef _evalbisect evalbisect; fi
