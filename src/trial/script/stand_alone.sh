#!/bin/sh
# Written by `evalbisect repro --script`. With no argument it starts the whole stack on this machine, asks the
# questions and stops the stack. For a stack on several machines, give it a role's name on each, then `ask`.
# Exit status: 0 if all is well, 1 if the stack is at fault, 125 if it could not be built.
#
# HEADER

# A build must stop at its first failed step, even inside a pipeline.
build_shell='sh -e'
# shellcheck disable=SC2034 # The build's line is filled in below.
if command -v bash >/dev/null; then build_shell='bash -e -o pipefail'; fi
work=$(mktemp -d) || exit 125
SOURCE=${SOURCE:-$work/source}
SCRATCH=${SCRATCH:-$work}
EVALBISECT=${EVALBISECT:-evalbisect}
export SOURCE SCRATCH EVALBISECT

prepare() {
  : PREPARE
}

# STARTS

# Each is NUMBER:ROLE,ROLE... and starts once the one before it is ready.
turns=
roles=
pids=

ask() {
  cat >"$work/ask.py" <<'END_OF_CLIENT'
CLIENT
END_OF_CLIENT
  cat >"$work/requests.jsonl" <<'END_OF_REQUESTS'
REQUESTS
END_OF_REQUESTS
  # shellcheck disable=SC2086
  SCRIPT=$0 RESULTS=$work "${PYTHON:-python3}" "$work/ask.py" "$work/requests.jsonl" $pids
}

# shellcheck disable=SC2317 # The trap calls these two.
signal_all() { for pid in $pids; do kill -s "$1" -- "-$pid" 2>/dev/null && echo "$pid"; done; }

# shellcheck disable=SC2317
stop() {
  signal_all TERM >/dev/null
  for _ in $(seq 50); do
    [ -n "$(signal_all 0)" ] || break
    sleep 0.2
  done
  signal_all KILL >/dev/null
  rm -rf "$work"
}

trap stop EXIT
trap 'exit 130' INT TERM HUP
[ "$1" = ask ] && { ask; exit; }
[ -d "$SOURCE" ] || prepare || exit 125
[ -n "$1" ] && { "start_$1"; exit; }

logs=${LOGS:-$(mktemp -d)}
start() {
  for turn in $turns; do
    for role in $(echo "${turn#*:}" | tr , ' '); do
      mkdir -p "$logs" "$SOURCE"
      setsid sh "$0" "$role" >"$logs/$role.log" 2>&1 &
      pids="$pids $!"
      roles="$roles $role"
    done
    [ "$turn" = "${turns##* }" ] || (export ONLY_TURN="${turn%:*}" && ask) || return
  done
}

echo "Starting the stack; logs are in $logs"
start && ask && exit
for role in $roles; do
  echo "The end of $role.log:"
  tail -n 15 "$logs/$role.log"
done
exit 1
