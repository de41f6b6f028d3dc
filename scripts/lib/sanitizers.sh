# shellcheck shell=bash
# The slow suites that need an instrumented build. Source setup.sh first.

# instrumented FOLDER SANITIZERS TARGET
instrumented() {
  need_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" clang-19 libclang-rt-19-dev llvm-19
  BUILD_FOLDER=$ROOT/$1 build "$3" -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=None -DEVALBISECT_TESTS=ON \
    "-DCMAKE_CXX_FLAGS=-gline-tables-only -D_GLIBCXX_ASSERTIONS -fsanitize=$2 -fno-sanitize-recover=all"
}

with_address_sanitizer() { instrumented build-asan address,undefined,fuzzer-no-link "$1"; }

# reporting COMMAND...: fails if any process wrote a sanitizer's report, also one whose exit nobody checks.
reporting() {
  local reports status=0
  reports=$(mktemp -d)
  ASAN_OPTIONS=log_path=$reports/asan UBSAN_OPTIONS=log_path=$reports/ubsan:print_stacktrace=1 \
    LSAN_OPTIONS=suppressions=$ROOT/tests/support/leaks.supp:print_suppressions=0 \
    TSAN_OPTIONS=log_path=$reports/tsan "$@" || status=$?
  # A process that a test kills while it checks for leaks leaves a file with no finding.
  if grep -rlE 'ERROR: |WARNING: ThreadSanitizer|runtime error' "$reports"; then
    die "the sanitizers wrote these reports"
  fi
  rm -rf "$reports"
  return "$status"
}

# fuzz SECONDS [TARGET...]: that long for each target. What it learns is kept in $CACHE/fuzz, and a failing input in build-asan.
fuzz() {
  local target seeds targets=("${@:2}")
  ((${#targets[@]})) || targets=(recipe log table reply command text)
  with_address_sanitizer fuzz_parsers
  for target in "${targets[@]}"; do
    seeds=tests/fuzz/seeds/$target
    [[ $target != recipe ]] || seeds=recipes
    mkdir -p "$CACHE/fuzz/$target"
    say "Fuzzing: $target"
    FUZZ_TARGET=$target build-asan/tests/fuzz_parsers "$CACHE/fuzz/$target" "$seeds" -max_total_time="$1" -max_len=4096 \
      -timeout=20 -verbosity=0 -print_final_stats=1 -artifact_prefix="build-asan/$target-"
  done
}
